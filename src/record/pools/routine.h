// What a thread does while no caller is in its library. If that is one small loop, the thread may be a worker
// that spins as it waits for work, and whatever else it does is then work.
//
// Stacks are compared by their *shape*, which is a hash of all frames but the leaf.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

enum { ROUTINE_SHAPES = 8 };

// All zeros at first.
struct routine {
    struct {
        uint64_t shape;
        int64_t cpu_ns;
    } parts[ROUTINE_SHAPES];  // the first ones that were seen
    int64_t cpu_ns, other_ns; // in all, and in further shapes
};

// `stack` has the locations from the leaf.
uint64_t routine_shape_of(const id_vec *stack);
void routine_add(struct routine *routine, uint64_t shape, int64_t cpu_ns);
bool routine_is_small_loop(const struct routine *routine);
bool routine_has(const struct routine *routine, uint64_t shape);
