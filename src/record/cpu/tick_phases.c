#include "record/cpu/tick_phases.h"

#include <math.h>

#include "common/base/numbers.h"

void tick_phases_add_wake(struct tick_phases *phases, int64_t time_ns, int64_t tick_ns)
{
    phases->wakes[time_ns % tick_ns * TICK_PHASES / tick_ns]++;
}

void tick_phases_add(struct tick_phases *sum, const struct tick_phases *more)
{
    for (int i = 0; i < TICK_PHASES; i++)
        sum->wakes[i] += more->wakes[i];
    sum->cpu_ns += more->cpu_ns;
    sum->sampled_fairly_ns += more->sampled_fairly_ns;
}

int64_t tick_phases_uneven_ns(const struct tick_phases *phases, int64_t tick_ns)
{
    int64_t cpu_ns = phases->cpu_ns;
    double wakes = 0;
    for (int i = 0; i < TICK_PHASES; i++)
        wakes += (double)phases->wakes[i];
    if (wakes == 0 || cpu_ns <= 0)
        return 0;

    // These wakes would have to move for all phases to have the same number. Chance alone explains about the
    // root of the total.
    double misplaced_wakes = -2 * sqrt(wakes);
    for (int i = 0; i < TICK_PHASES; i++)
        misplaced_wakes += MAX((double)phases->wakes[i] - wakes / TICK_PHASES, 0);

    // Each can shift up to a tick of the burst that follows it.
    double burst_ns = (double)cpu_ns / wakes;
    double part_by_ticks = MAX(1 - (double)phases->sampled_fairly_ns / (double)cpu_ns, 0);
    return (int64_t)(MAX(misplaced_wakes, 0) * MIN(burst_ns, (double)tick_ns) * part_by_ticks);
}
