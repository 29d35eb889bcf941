// Merges a Python stack and a native one into one, in true call order.
//
// From Python 3.11, each group of Python frames ends in a "boundary": an address on the C stack, inside the
// native frame of the eval loop that runs them. The group goes next to that frame, so no symbol is needed.
// Before 3.11, each Python frame has a native frame of the eval loop to itself. No Python frame is ever
// dropped: those that find no place go on the root side of the native frames. A "location" is the id that
// stands for a frame in a stored stack, and a "marker" is a pseudo-frame such as [gc].
#pragma once
#include "record/stacks/native_stack.h"

// A Python frame, or a boundary.
struct python_step {
    location_id location; // 0 for a boundary
    uint64_t boundary;
};

struct interleave_input {
    const struct native_stack *native;
    const struct python_step *python; // from the leaf
    size_t python_count;
    bool has_boundaries;
    uint64_t stack_start, stack_end; // of the native stack's copy

    // The locations of the markers for a garbage collection, and for the missing root of either stack. Each
    // is 0 unless it applies.
    location_id in_gc, native_gap, python_gap;
};

// Sets `out` to locations, from the leaf. An eval loop's frame is put on the leaf side of the Python frames
// that it runs. Its address changes with every sample, so on their root side each address would begin a new
// branch of the tree.
void interleave_stacks(const struct interleave_input *input, id_vec *out);
