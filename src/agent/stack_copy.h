// Puts the calling thread's two stacks into the ring, for a sample or a wait.
#pragma once
#include "agent/thread.h"

// After python_take_stack: fills in all that the walk and the thread's ranges say.
void stack_copy_describe(const struct agent_thread *self, struct wire_sample *sample);
// Sends `header`, the sample, whose registers must be set, and both stacks.
void stack_copy_send(const struct agent_thread *self, enum wire_kind kind, const void *header,
                     size_t header_size, struct wire_sample *sample);
