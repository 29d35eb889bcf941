// Follows the agent, which is plait's recording library, when it is injected into the running program. NVTX
// looks for a tool only once, at its first call, but the agent may arrive after that, and may stop again.
#pragma once
#include "target/annotate/annotate.h"

// The agent sets this to its table of calls beyond NVTX (a `collector`) for as long as it records.
__attribute__((visibility("default"))) extern const struct collector *_Atomic plait_late_tool;
extern const struct collector *_Atomic injected_tool_noticed;

// For the module's import: the agent's table if that was injected before, and is NVTX's tool. Else NULL.
const struct collector *injected_tool_from_before(void);
void injected_tool_follow(void);

// Call this before anything that depends on whether there is a tool.
static inline void injected_tool_check(void)
{
    const struct collector *current = atomic_load_explicit(&plait_late_tool, memory_order_relaxed);
    const struct collector *noticed = atomic_load_explicit(&injected_tool_noticed, memory_order_relaxed);
    if (__builtin_expect(current != noticed, false))
        injected_tool_follow();
}
