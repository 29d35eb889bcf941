// Sends an allocation to the recorder (the plait process) with what made it: the thread, its open NVTX ranges
// (spans of time that the program has marked), and its native and Python stacks.
//
// A stack that was sent before is named by its key, which is a hash of its frames. A new one is unwound here
// and sent as a list of frames. If the agent (plait's library in the profiled program) lacks an unwinding
// rule for one of them, it sends the raw bytes of the stack. The recorder unwinds those, and shares the rules
// that it used with the agent.
#pragma once
#include "target/agent/core/thread.h"

// Completes `allocation`. Changes errno, and fails if the recorder has stopped reading.
bool origin_send(struct wire_allocation *allocation);
void origin_forget_sent(void);
