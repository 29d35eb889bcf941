#include "record/tasks/look_plan.h"

#include <math.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"

// A period is a whole number of steps. Each step has one random instant, which all processes share, so that
// the recorder wakes at most once in a step.
#define STEP_NS (10 * MILLISECOND)
#define LONGEST_PERIOD_NS (20 * SECOND)

// The steady budget, as a share of one CPU.
#define STEADY_SHARE 0.005
// A short run has few looks, so it may spend this much more, over about SPENDING_NS. That would not be enough
// to make a difference among very many tasks.
#define MOST_CREDIT_NS (400.0 * MILLISECOND)
#define MOST_CREDIT_AMONG_MANY_NS (5.0 * MILLISECOND)
#define SPENDING_NS (4.0 * SECOND)
// That rate is meant for looks that read TASKS_IN_A_LOOK. Those that read fewer get less of it, down to this
// part.
#define RATE_FOR_FEW_TASKS 0.25
// A busy program may need every CPU, so the credit is then spent more slowly, down to this part of the rate.
#define LEAST_RATE 0.1
#define BUSY_SMOOTHING_NS (250.0 * MILLISECOND)

// The cost of a look is in the pages that it copies, and tasks share pages. So reading far fewer tasks would
// save little, and reading far more would leave too few looks for tasks that move in step.
enum { TASKS_IN_A_LOOK = 256, MANY_TASKS = 16384 };

static int64_t round_down_to_step(int64_t time_ns)
{
    return time_ns - time_ns % STEP_NS;
}

void look_plan_init(struct look_plan *plan, int64_t now_ns)
{
    *plan = (struct look_plan){.looked_ns = now_ns, .credit_ns = MOST_CREDIT_NS};
}

int64_t look_plan_begin(struct look_plan *plan, int64_t now_ns, bool is_on_time)
{
    if (is_on_time) { // a look that comes late also stands for the steps that it has missed
        plan->until_ns = MAX(plan->until_ns, round_down_to_step(now_ns));
    } else { // the first tasks have come at some time since the last look, unless there has been none
        int64_t halfway_ns = plan->looked_ns + (now_ns - plan->looked_ns) / 2;
        plan->from_ns = plan->unread_since_ns ? plan->unread_since_ns : halfway_ns;
        plan->until_ns = round_down_to_step(now_ns) + STEP_NS;
    }
    plan->looked_ns = now_ns;
    return plan->until_ns - plan->from_ns;
}

double look_plan_share_of_tasks(size_t count)
{
    return count <= TASKS_IN_A_LOOK ? 1 : TASKS_IN_A_LOOK / (double)count;
}

// Pays for the look, and returns the share of a CPU that the next may use.
static double settle(struct look_plan *plan, int64_t now_ns, const struct look_cost *cost)
{
    if (plan->settled_ns) {
        double elapsed_ns = (double)MAX(now_ns - plan->settled_ns, 1);
        double busy = MIN((double)MAX(cost->program_cpu_ns - plan->last.program_cpu_ns, 0) / elapsed_ns, 1);
        plan->busy += (busy - plan->busy) * MIN(elapsed_ns / BUSY_SMOOTHING_NS, 1);
        plan->credit_ns += STEADY_SHARE * elapsed_ns;
    }
    plan->settled_ns = now_ns;
    double most_ns = cost->task_count > MANY_TASKS ? MOST_CREDIT_AMONG_MANY_NS : MOST_CREDIT_NS;
    plan->credit_ns = MIN(plan->credit_ns, most_ns) - (double)cost->cpu_ns;
    double rate_for_tasks = MAX(MIN((double)cost->task_count / TASKS_IN_A_LOOK, 1), RATE_FOR_FEW_TASKS);
    double rate = MAX((1 - plan->busy) * rate_for_tasks, LEAST_RATE);
    return STEADY_SHARE + rate * MAX(plan->credit_ns, 0) / SPENDING_NS;
}

void look_plan_end(struct look_plan *plan, int64_t now_ns, const struct look_cost *cost)
{
    double share = settle(plan, now_ns, cost);
    // One look can cost much more than the next, as when it meets new code. So the lesser of two is expected.
    double expected_ns = (double)MIN(cost->cpu_ns, plan->last.cpu_ns);
    plan->last = *cost;
    double length_ns = MAX(expected_ns / share, -plan->credit_ns / STEADY_SHARE);
    int64_t steps = MAX(llround(MIN(length_ns, LONGEST_PERIOD_NS) / STEP_NS), 1);
    plan->from_ns = plan->until_ns;
    plan->until_ns += steps * STEP_NS;
    int64_t step_ns = plan->from_ns + (int64_t)(hash_mix((uint64_t)now_ns) % (uint64_t)steps) * STEP_NS;
    plan->due_ns = step_ns + (int64_t)(hash_word(1, (uint64_t)step_ns) % STEP_NS);
}
