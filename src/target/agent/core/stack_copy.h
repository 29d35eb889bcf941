// Copies the calling thread's Python and native stacks into a record for the recorder: a sample, a wait or an
// allocation.
#pragma once
#include "target/agent/core/thread.h"

// After python_take_stack: fills in all that the walk and the thread's ranges say.
void stack_copy_describe(const struct agent_thread *self, const struct python_stack *python,
                         struct wire_sample *sample);
// Sends `header`, the sample, whose registers must be set, and both stacks. Fails on a full ring.
bool stack_copy_send(const struct agent_thread *self, const struct python_stack *python, enum wire_kind kind,
                     const void *header, size_t header_size, struct wire_sample *sample);

// These two surround a stack that a wrapper sends. The first holds signals back, takes the Python stack and
// describes it. It returns the signal mask, which the second restores.
uint64_t stack_copy_begin(struct agent_thread *self, struct wire_sample *sample);
void stack_copy_end(struct agent_thread *self, const struct wire_sample *sample, uint64_t signal_mask);
