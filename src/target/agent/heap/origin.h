// Sends an allocation with what made it: the thread, its ranges and its two stacks.
//
// A stack that was sent before is named by its key. A new one is sent as a list of frames. If the agent lacks
// an unwinding rule for it, it is sent as a copy, like a sample's, and the recorder publishes the rules that
// it then uses.
#pragma once
#include "target/agent/core/thread.h"

// Completes `allocation`. Changes errno, and fails if the recorder has stopped reading.
bool origin_send(struct wire_allocation *allocation);
void origin_forget_sent(void);
