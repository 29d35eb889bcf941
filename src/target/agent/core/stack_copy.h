// Copies the calling thread's Python and native stacks into a record for the recorder (the plait process): a
// sample, a wait or an allocation.
#pragma once
#include "target/agent/core/thread.h"

// Call this after python_take_stack. It fills in the sample's facts about the Python stack and the GIL, and
// what the recorder needs to find the NVTX ranges (spans that the program has marked) that are open.
void stack_copy_describe(const struct agent_thread *self, const struct python_stack *python,
                         struct wire_sample *sample);
// Sends `header`, the sample, whose registers must be set, and both stacks. Fails if the ring buffer is full.
bool stack_copy_send(const struct agent_thread *self, const struct python_stack *python, enum wire_kind kind,
                     const void *header, size_t header_size, struct wire_sample *sample);

// These two surround a stack that a wrapper sends. The first holds signals back, takes the Python stack and
// describes it. It returns the signal mask, which the second restores.
uint64_t stack_copy_begin(struct agent_thread *self, struct wire_sample *sample);
void stack_copy_end(struct agent_thread *self, const struct wire_sample *sample, uint64_t signal_mask);
