// Merges a Python stack and a native one into one, in true call order.
//
// From 3.11 each group of Python frames comes with an address on the C stack, and goes next to the
// native frame that holds that address; no symbol is needed. Before that each Python frame has an
// eval frame of its own. No Python frame is ever dropped: those that find no place go on the root
// side of the native frames.
#pragma once
#include "record/stacks/native_stack.h"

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

    // Locations of markers, each 0 unless it applies.
    location_id in_gc, native_gap, python_gap;
};

// Sets `out` to locations, from the leaf. An eval frame is put on the leaf side of the Python frames
// that it runs: its address changes with every sample, and each would begin a new branch of them.
void interleave_stacks(const struct interleave_input *input, id_vec *out);
