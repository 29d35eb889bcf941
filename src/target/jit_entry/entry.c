// The library that clients of Intel's JIT Profiling API load. It forwards their events to the agent (plait's
// library in the profiled program). They look for two functions with such common names that the agent must
// not export them: preloaded, it would take the place of any other library's.
#include <stddef.h>

#include "common/wire/jit.h"

#pragma weak plait_jit_event

unsigned Initialize(void);
unsigned NotifyEvent(unsigned kind, const void *data);

unsigned Initialize(void)
{
    return plait_jit_event != NULL;
}

unsigned NotifyEvent(unsigned kind, const void *data)
{
    return plait_jit_event ? plait_jit_event(kind, data) : 0;
}
