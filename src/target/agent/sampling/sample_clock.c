#include "target/agent/sampling/sample_clock.h"

#include <sys/resource.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "target/agent/core/agent.h"

enum {
    // A perf event costs its thread a microsecond or two at each context switch.
    MOST_SWITCHES_A_SECOND = 2000,
    SIGNALS_BETWEEN_CHECKS = 8,
    // After so many intervals of user mode without a perf signal, the event is taken to be gone.
    LONGEST_SILENCE = 16,
    // Ticks that always find a thread running are never this far behind its CPU clock.
    MOST_MISSED_TICKS = 3,
};

static int64_t interval_ns(void)
{
    return (int64_t)agent.setting.interval_ns;
}

static int64_t random_below(int64_t limit, int64_t now_ns)
{
    return (int64_t)(hash_mix((uint64_t)now_ns) % (uint64_t)limit);
}

static int64_t read_ticks_ns(pid_t tid, enum cpu_clock which)
{
    return clock_read_ns(clock_of_thread(tid, which));
}

// The kernel takes the time that a hypervisor stole off a tick. That time was stolen at any earlier moment,
// so each tick counts whole.
static int64_t whole_ticks_ns(int64_t time_ns)
{
    return time_ns > 0 ? MAX((time_ns + agent.tick_ns / 2) / agent.tick_ns, 1) * agent.tick_ns : 0;
}

void sample_clock_begin(struct sample_clock *clock, pid_t tid, int64_t cpu_ns, int64_t now_ns)
{
    *clock = (struct sample_clock){
        .ticks_ns = cpu_ns ? read_ticks_ns(tid, CPU_CLOCK_TICKS) : 0,
        .user_ticks_ns = cpu_ns ? read_ticks_ns(tid, CPU_CLOCK_USER_TICKS) : 0,
        // A random first interval gives a short thread the chance that its length deserves.
        .until_due_ns = 1 + random_below(MAX(interval_ns(), 1), now_ns),
        .due_weight_ns = interval_ns(),
    };
}

// An interval below the tick needs its perf event whatever that costs.
static void check_switches(struct sample_clock *clock, int64_t now_ns)
{
    if (interval_ns() < agent.tick_ns || clock->checked.signals_since++ % SIGNALS_BETWEEN_CHECKS != 0)
        return;
    struct rusage usage = {0};
    SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    int64_t switches = usage.ru_nvcsw + usage.ru_nivcsw;
    if (clock->checked.time_ns) {
        // The limit is lower on the way back, so that a thread near it does not keep changing.
        int64_t limit = clock->switches_often ? MOST_SWITCHES_A_SECOND / 2 : MOST_SWITCHES_A_SECOND;
        int64_t allowed = (now_ns - clock->checked.time_ns) / (SECOND / limit);
        clock->switches_often = switches - clock->checked.switches > allowed;
    }
    clock->checked.time_ns = now_ns;
    clock->checked.switches = switches;
    clock->checked.signals_since = 1;
}

// The intervals are of random length, so that they cannot fall into step with the program.
static int64_t weight_that_falls_due(struct sample_clock *clock, int64_t ticks_ns, int64_t now_ns)
{
    if (interval_ns() <= agent.tick_ns)
        return ticks_ns;
    int64_t weight_ns = 0;
    for (clock->until_due_ns -= ticks_ns; clock->until_due_ns <= 0;) {
        weight_ns += clock->due_weight_ns;
        clock->due_weight_ns = interval_ns() * 3 / 4 + random_below(interval_ns() / 2, now_ns + weight_ns);
        clock->until_due_ns += clock->due_weight_ns;
    }
    return weight_ns;
}

int64_t sample_clock_on_tick(struct sample_clock *clock, int64_t now_ns)
{
    int64_t ticks_ns = read_ticks_ns(0, CPU_CLOCK_TICKS);
    int64_t user_ticks_ns = read_ticks_ns(0, CPU_CLOCK_USER_TICKS);
    int64_t new_user_ns = user_ticks_ns - clock->user_ticks_ns;
    int64_t in_user_mode_ns = whole_ticks_ns(new_user_ns);
    int64_t in_kernel_ns = whole_ticks_ns(ticks_ns - clock->ticks_ns - new_user_ns);
    clock->ticks_ns = ticks_ns;
    clock->user_ticks_ns = user_ticks_ns;

    check_switches(clock, now_ns);
    // Each tick in user mode has a signal of its own, unless signals were blocked, a perf event's too.
    if (in_user_mode_ns > agent.tick_ns && clock->has_perf_event)
        clock->unsampled_ns += in_user_mode_ns - agent.tick_ns;
    clock->user_ticks_since_perf_ns += MIN(in_user_mode_ns, agent.tick_ns);
    bool is_silent = clock->user_ticks_since_perf_ns > LONGEST_SILENCE * MAX(interval_ns(), agent.tick_ns);
    if (is_silent || clock->switches_often)
        clock->has_perf_event = false;
    return weight_that_falls_due(clock, in_kernel_ns + (clock->has_perf_event ? 0 : in_user_mode_ns), now_ns);
}

int64_t sample_clock_on_perf_event(struct sample_clock *clock, int64_t now_ns)
{
    if (clock->switches_often)
        return 0;
    // The ticks have covered the time up to the event's first signal, which is therefore no sample.
    bool is_first = !clock->has_perf_event;
    clock->has_perf_event = true;
    clock->user_ticks_since_perf_ns = 0;
    check_switches(clock, now_ns);
    return is_first ? 0 : interval_ns();
}

bool sample_clock_ticks_fall_behind(struct sample_clock *clock, int64_t cpu_ns)
{
    int64_t lag_ns = cpu_ns - clock->ticks_ns;
    bool has_grown = lag_ns - clock->least_lag_ns > MOST_MISSED_TICKS * agent.tick_ns;
    clock->least_lag_ns = has_grown ? lag_ns : MIN(clock->least_lag_ns, lag_ns);
    return has_grown;
}

void sample_clock_skip_ticks(struct sample_clock *clock, pid_t tid)
{
    int64_t ticks_ns = read_ticks_ns(tid, CPU_CLOCK_TICKS);
    if (ticks_ns <= clock->ticks_ns)
        return;
    clock->unsampled_ns += ticks_ns - clock->ticks_ns;
    clock->ticks_ns = ticks_ns;
    clock->user_ticks_ns = read_ticks_ns(tid, CPU_CLOCK_USER_TICKS);
}

int64_t sample_clock_unsampled_ns(const struct sample_clock *clock, pid_t tid)
{
    return clock->unsampled_ns + MAX(read_ticks_ns(tid, CPU_CLOCK_TICKS) - clock->ticks_ns, 0);
}
