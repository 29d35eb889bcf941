// NVTX looks for a tool once, at its first call. plait's agent may come into the process after that, and go
// again.
#pragma once
#include "target/annotate/annotate.h"

// Set by that agent for as long as it records.
__attribute__((visibility("default"))) extern const struct collector *_Atomic plait_late_tool;
extern const struct collector *_Atomic late_tool_noticed;

void late_tool_follow(void);

// Before anything that depends on whether there is a tool.
static inline void late_tool_check(void)
{
    if (__builtin_expect(atomic_load_explicit(&plait_late_tool, memory_order_relaxed) !=
                             atomic_load_explicit(&late_tool_noticed, memory_order_relaxed),
                         false))
        late_tool_follow();
}
