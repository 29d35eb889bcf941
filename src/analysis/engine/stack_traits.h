// What kind of CPU time each stack stands for, as bits. They are found for all stacks of a result at once.
#pragma once
#include "analysis/engine/frames.h"

// A stack has one of these if any of its frames does.
enum stack_trait {
    STACK_IS_CUT_SHORT = 1, // unwinding failed, or the stack was too deep
    STACK_SPINS = 2,
    STACK_IS_OVERHEAD = 4, // a thread pool manages its work
    STACK_WAITS_FOR_MPI = 8,
};

// The bits from here up say whether the sampled instruction is vector or scalar code (enum arithmetic).
enum { STACK_ARITHMETIC_SHIFT = 4 };

typedef VEC(uint8_t) stack_trait_vec; // by stack

void stack_traits_find(const struct frame_expander *expander, stack_trait_vec *out);
