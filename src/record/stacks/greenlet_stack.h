// Ends a greenlet's native stack where the greenlet began, and puts it under the frames of the parents that
// it works for. They follow its own in a sample's Python stack, as common/cpython/greenlets.h lists them.
#pragma once
#include "record/core/process.h"

// Whether the file is greenlet's extension module.
bool greenlet_stack_is_library(const char *path);
// The function in that module in which each greenlet begins; empty for any other file. What lies above it on
// the stack is left over from other greenlets.
struct code_range greenlet_stack_find_entry(const char *path, const struct image *image);

// How many of the entries are the running greenlet's own. That is all of them outside greenlets.
size_t greenlet_stack_count_own(const struct cpython_frame *frames, size_t count);
// Whether the thread is between two greenlets, so that its native stack is neither's.
bool greenlet_stack_is_switching(const struct cpython_frame *frames, size_t count);
// As interleave_stacks for such a sample: a marker stands for the native frames.
void greenlet_stack_make_switch(struct process *process, const struct interleave_input *input, id_vec *out);
// Continues `stack` with the entries that follow the greenlet's own.
void greenlet_stack_append_parents(struct process *process, const struct cpython_frame *frames, size_t count,
                                   id_vec *stack);
