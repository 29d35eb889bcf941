// The clock that times ranges, waits and allocations. A tick is a step of the processor's counter, or a
// nanosecond where the recorder (the plait process) does not trust that counter. It is not the kernel's tick,
// which drives sampling. SIGNAL-SAFE.
#pragma once
#include "common/arch/arch.h"
#include "common/base/clock.h"
#include "target/agent/core/agent.h"

static inline uint64_t ticks_now(void)
{
    return __builtin_expect(agent.setting.use_counter != 0, true) ? arch_counter() : (uint64_t)clock_now_ns();
}
