#include "record/core/tick_clock.h"

#include <string.h>

#include "common/arch/arch.h"
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"

#define SOURCES "/sys/devices/system/clocksource/clocksource0/"
#define CATCH_UP_NS (2 * SECOND)
#define SHORTEST_STEP_NS (10 * MILLISECOND)
// The kernel takes a counter off its list of clock sources once it has caught it drifting.
bool tick_clock_can_use_counter(void)
{
    SCOPED(drop_vec) buffer sources = {0};
    vec_push(&sources, ' ');
    return buffer_add_file(&sources, SOURCES "available_clocksource", 4096) &&
           (strstr(sources.at, " tsc ") || strstr(sources.at, " arch_sys_counter "));
}

// Reads both clocks a few times, and keeps the pair of readings that lie closest together.
struct tick_reading tick_clock_read(bool uses_counter)
{
    struct tick_reading best = {0};
    int64_t narrowest_ns = INT64_MAX;
    for (int attempt = 0; attempt < 3; attempt++) {
        int64_t before_ns = clock_now_ns();
        uint64_t ticks = uses_counter ? arch_counter() : (uint64_t)before_ns;
        int64_t width_ns = uses_counter ? clock_now_ns() - before_ns : 0;
        if (width_ns < narrowest_ns) {
            narrowest_ns = width_ns;
            best = (struct tick_reading){ticks, before_ns + width_ns / 2};
        }
    }
    return best;
}

void tick_clock_start(struct tick_clock *clock, bool uses_counter, struct tick_reading now)
{
    *clock = (struct tick_clock){uses_counter, now.time_ns, now, now, 0, 0};
}

void tick_clock_calibrate(struct tick_clock *clock, struct tick_reading now)
{
    int64_t step_ns = now.time_ns - clock->anchor.time_ns;
    if (clock->tick_ns > 0 && step_ns < SHORTEST_STEP_NS)
        return;
    double error_ns = (double)step_ns - (double)(int64_t)(now.ticks - clock->anchor.ticks) * clock->tick_ns;
    double tolerance_ns = 1e6 + 1e-3 * (double)step_ns;
    bool jumped = clock->tick_ns > 0 && (error_ns > tolerance_ns || -error_ns > tolerance_ns);
    if (jumped) { // the machine was suspended or moved
        clock->first = clock->anchor = now;
        return;
    }
    double rate =
        (double)(now.time_ns - clock->first.time_ns) / (double)MAX(now.ticks - clock->first.ticks, 1);
    if (clock->tick_ns == 0 || step_ns > CATCH_UP_NS)
        error_ns = 0;
    clock->anchor = (struct tick_reading){now.ticks, now.time_ns - (int64_t)error_ns};
    clock->tick_ns = rate * (1 + error_ns / (double)CATCH_UP_NS);
    clock->scale = (int64_t)(clock->tick_ns * (double)(INT64_C(1) << TICK_SCALE_BITS));
}
