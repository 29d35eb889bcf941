#include "record/tasks/look_plan.h"
#include "record/tasks/task_choice.h"
#include "unit.h"

#define START_NS (1000 * SECOND)

struct program {
    int64_t round_ns; // its tasks await for the first quarter of each
    int64_t look_ns;  // what a look costs
    size_t task_count;
    bool is_busy;
};

struct outcome {
    int64_t covered_ns, awaited_ns, spent_ns;
};

static struct outcome simulate(struct program program, int64_t length_ns)
{
    struct outcome outcome = {0};
    struct look_plan plan;
    uint64_t seed = 0;
    look_plan_init(&plan, START_NS);
    for (int64_t now_ns = START_NS; now_ns < START_NS + length_ns;) {
        int64_t period_ns = look_plan_begin(&plan, now_ns, outcome.covered_ns > 0);
        outcome.covered_ns += period_ns;
        outcome.awaited_ns += now_ns % program.round_ns < program.round_ns / 4 ? period_ns : 0;
        outcome.spent_ns += program.look_ns;
        struct look_cost cost = {program.look_ns, program.is_busy ? now_ns : 0, program.task_count};
        look_plan_end(&plan, now_ns, &cost);
        int64_t late_ns =
            (int64_t)random_below(&seed, random_below(&seed, 100) ? MILLISECOND : 50 * MILLISECOND);
        now_ns = MAX(plan.due_ns, now_ns + program.look_ns) + late_ns;
    }
    return outcome;
}

TEST(no_rhythm_biases_the_sums)
{
    for (int64_t round_ms = 5; round_ms <= 80; round_ms += 5) {
        struct program program = {
            .round_ns = round_ms * MILLISECOND, .look_ns = 100 * MICROSECOND, .task_count = 1};
        struct outcome outcome = simulate(program, 4000 * SECOND);
        assert_in_range(outcome.covered_ns / MILLISECOND, 3999900, 4000100);
        assert_in_range(1000 * outcome.awaited_ns / outcome.covered_ns, 244, 256);
    }
}

TEST(looks_stay_within_their_budget)
{
    struct program crowd = {.round_ns = SECOND, .look_ns = 4 * MILLISECOND, .task_count = 100000};
    assert_in_range(simulate(crowd, 10 * SECOND).spent_ns, 0, 10 * SECOND * 7 / 1000);

    struct program few = {.round_ns = SECOND, .look_ns = MILLISECOND, .task_count = 40};
    assert_in_range(simulate(few, 4 * SECOND).spent_ns, 0, 4 * SECOND * 4 / 100);
    struct program thousand = {.round_ns = SECOND, .look_ns = MILLISECOND, .task_count = 1000};
    assert_in_range(simulate(thousand, 4 * SECOND).spent_ns, 4 * SECOND * 5 / 100, 4 * SECOND * 11 / 100);

    struct program server = {.round_ns = SECOND, .look_ns = MILLISECOND, .task_count = 64, .is_busy = true};
    assert_in_range(simulate(server, 10 * SECOND).spent_ns, 0, 10 * SECOND * 2 / 100);
    assert_in_range(simulate(server, 1000 * SECOND).spent_ns, 0, 1000 * SECOND * 6 / 1000);
}

TEST(tasks_take_turns_and_a_rare_one_is_followed)
{
    enum { TASKS = 1000, LOOKS = 400, RARE = 617 };
    double share = look_plan_share_of_tasks(TASKS);
    double stood_for[TASKS] = {0};
    struct task_choice choice = {0};
    for (int look = 0; look < LOOKS; look++) {
        task_choice_begin(&choice, share);
        vec_each (task, &choice.followed) {
            stood_for[*task]++;
            task_choice_note(&choice, *task, *task == RARE);
        }
        for (size_t task = task_choice_next(&choice, 0, TASKS); task < TASKS;
             task = task_choice_next(&choice, task + 1, TASKS)) {
            if (task_choice_follows(&choice, task))
                continue;
            stood_for[task] += 1 / share;
            task_choice_note(&choice, task, task == RARE);
        }
    }
    assert_int_equal(choice.followed.count, 1);
    assert_true(task_choice_follows(&choice, RARE));
    for (size_t task = 0; task < TASKS; task++)
        assert_in_range((int)stood_for[task], LOOKS - 5, LOOKS + 5);
    task_choice_fini(&choice);
}

RUN_TESTS(cmocka_unit_test(no_rhythm_biases_the_sums), cmocka_unit_test(looks_stay_within_their_budget),
          cmocka_unit_test(tasks_take_turns_and_a_rare_one_is_followed))
