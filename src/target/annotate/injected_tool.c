#include "target/annotate/injected_tool.h"

#include "target/annotate/domain.h"

const struct collector *_Atomic plait_late_tool;
const struct collector *_Atomic injected_tool_noticed;

static void forget_slots(intptr_t *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        slots[i] = NVTX_EXTENSION_FRESH;
}

// This module has its own copy of NVTX's state.
static void look_for_tool_again(void)
{
    NVTX_VERSIONED_IDENTIFIER(nvtxGlobals).initState = NVTX_INIT_STATE_FRESH;
    NVTX_VERSIONED_IDENTIFIER(nvtxInitOnce)();
    forget_slots(NVTX_EXT_PAYLOAD_VERSIONED_ID(nvtxExtPayloadSlots), NVTX_EXT_PAYLOAD_SLOT_COUNT + 1);
    forget_slots(NVTX_EXT_COUNTERS_VERSIONED_ID(nvtxExtCountersSlots), NVTX_EXT_COUNTERS_SLOT_COUNT + 1);
}

const struct collector *injected_tool_from_before(void)
{
    // The agent names itself through getenv, so only this call shows whether the program has a tool of its
    // own.
    const char *own_tool = secure_getenv("NVTX_INJECTION64_PATH");
    return own_tool && *own_tool ? NULL : plait_late_tool;
}

void injected_tool_follow(void)
{
    const struct collector *tool = plait_late_tool;
    if (atomic_exchange(&injected_tool_noticed, tool) == tool)
        return;
    if (tool && !nvtxDomainIsEnabled(NULL)) {
        look_for_tool_again();
        collector = tool->size >= COLLECTOR_LEAST_SIZE ? tool : NULL;
    }
    if (collector) // else the program has a tool of its own
        domain_follow_injected_tool(tool != NULL);
}
