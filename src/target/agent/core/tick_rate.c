#include "target/agent/core/tick_rate.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "target/agent/core/ticks.h"

struct reading {
    uint64_t ticks;
    int64_t time_ns;
};

static struct reading first;
static _Atomic int64_t measured_at_ns;
static _Atomic uint64_t rate_bits;

// The thread can be switched out between two clocks, so the closest of a few pairs counts.
static struct reading read_both(void)
{
    struct reading best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < 3; i++) {
        uint64_t before = ticks_now();
        int64_t time_ns = clock_now_ns();
        uint64_t gap = ticks_now() - before;
        if (gap < least) {
            least = gap;
            best = (struct reading){before + gap / 2, time_ns};
        }
    }
    return best;
}

void tick_rate_start(void)
{
    if (!first.time_ns)
        first = read_both();
}

double tick_rate_ns(int64_t now_ns)
{
    if (now_ns - measured_at_ns > measured_at_ns - first.time_ns) {
        struct reading now = read_both();
        rate_bits = double_to_bits((double)MAX(now.time_ns - first.time_ns, 1) /
                                   (double)MAX(now.ticks - first.ticks, 1));
        measured_at_ns = now.time_ns;
    }
    return double_from_bits(rate_bits);
}
