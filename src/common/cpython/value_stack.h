// Reads what a frame is doing while C code that it has called is running: the objects on its value stack, and
// its instruction. Any address may be invalid. From 3.7. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// Copies up to `room` slots from the bottom of the frame's value stack, and returns their number.
//
// Most versions do not record how far a running frame's stack is filled, so this includes the slots above its
// top. Those hold what they held last, which may have been freed. But a call that has returned has left its
// result in the place of the function.
size_t cpython_copy_value_stack(const struct cpython_objects *objects, uint64_t frame, uint64_t *out,
                                size_t room);

// Whether the frame is asking the iterator of a `for` loop for an item. `instruction` is as in a
// cpython_frame.
bool cpython_is_in_for_iter(const struct cpython_objects *objects, uint64_t frame, int32_t instruction);
