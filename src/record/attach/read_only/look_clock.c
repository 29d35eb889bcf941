#include "record/attach/read_only/look_clock.h"

#include <math.h>
#include <sched.h>
#include <sys/prctl.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "record/attach/read_only/priority.h"

#define PUNCTUAL_NS (50 * MICROSECOND)
enum { LOOKS_IN_THE_AVERAGE = 32, LEAST_REST_FOR_WORK = 3 };

void look_clock_init(struct look_clock *clock, int64_t wanted_gap_ns)
{
    int64_t now_ns = clock_now_ns();
    *clock = (struct look_clock){.wanted_gap_ns = wanted_gap_ns,
                                 .spacing_ns = wanted_gap_ns,
                                 .last_look_ns = now_ns,
                                 .dice = (uint64_t)now_ns,
                                 .proc_fd = proc_open(getpid())};
    presence_init(&clock->own, clock->proc_fd, gettid(), true);
    prctl(PR_SET_TIMERSLACK, 1);
    priority_ask_for_short_turns();
}

void look_clock_fini(struct look_clock *clock)
{
    presence_fini(&clock->own);
    drop_fd(&clock->proc_fd);
}

static int64_t mean_gap_ns(const struct look_clock *clock)
{
    return MAX(clock->wanted_gap_ns, LEAST_REST_FOR_WORK * clock->mean_work_ns);
}

int64_t look_clock_draw_next(struct look_clock *clock)
{
    double uniform = ldexp((double)(hash_mix(clock->dice++) >> 11), -53);
    clock->drawn_gap_ns = (int64_t)(-log1p(-uniform) * (double)mean_gap_ns(clock));
    return clock_now_ns() + clock->drawn_gap_ns;
}

static int64_t read_delay_ns(const struct look_clock *clock)
{
    struct task_clock own = {0};
    presence_read_clock(&clock->own, &own);
    return own.delay_ns;
}

void look_clock_note_sleep(struct look_clock *clock)
{
    clock->delay_ns = read_delay_ns(clock);
}

// One value that is far off, as when plait was stopped, moves the mean only so far.
static void add_to_mean(const struct look_clock *clock, int64_t *mean_ns, int64_t value_ns)
{
    *mean_ns +=
        (MIN(value_ns, LOOKS_IN_THE_AVERAGE / 4 * clock->spacing_ns) - *mean_ns) / LOOKS_IN_THE_AVERAGE;
}

struct arrival look_clock_arrive(struct look_clock *clock)
{
    struct arrival arrival = {.time_ns = presence_arrival_ns(&clock->own), .cpu = sched_getcpu()};
    // A real-time watcher waits only for a thread that is in the kernel, whose stacks do not change
    // meanwhile.
    arrival.is_late = !clock->is_real_time && read_delay_ns(clock) - clock->delay_ns > PUNCTUAL_NS;
    int64_t now_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (clock->last_cpu_ns) { // what comes before the first look is done only once
        add_to_mean(clock, &clock->mean_work_ns, cpu_ns - clock->last_cpu_ns);
        add_to_mean(clock, &clock->mean_excess_ns, now_ns - clock->last_look_ns - clock->drawn_gap_ns);
    }
    clock->spacing_ns = mean_gap_ns(clock) + clock->mean_excess_ns;
    clock->last_look_ns = now_ns;
    clock->last_cpu_ns = cpu_ns;
    return arrival;
}

bool look_clock_hurry(struct look_clock *clock)
{
    if (clock->has_hurried)
        return false;
    clock->has_hurried = true;
    return clock->is_real_time = priority_ask_for_real_time();
}
