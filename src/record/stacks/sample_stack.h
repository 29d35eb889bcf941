// Turns the raw stacks of a sample, a wait or an allocation into one stored stack: it unwinds the native one,
// and interleaves the Python frames with it. It also finds the thread, and the NVTX ranges that were open
// (`context`).
#pragma once
#include "record/core/process.h"

struct sample_stack {
    struct wire_sample sample;
    const struct cpython_frame *frames; // in the record
    stack_id id;
    thread_id thread;
    context_id context;
};

// `payload` is a wire_sample with its stacks. `is_sample` means a CPU sample. `leaf` is the name of a
// pseudo-frame ("marker") to put at the leaf, or NULL. Fails if the payload is malformed.
bool sample_stack_read(struct process *process, const void *payload, size_t size, bool is_sample,
                       const char *leaf, struct sample_stack *out);
