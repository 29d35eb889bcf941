#include "analysis/engine/stack_traits.h"

enum { INHERITED_TRAITS = (1 << STACK_ARITHMETIC_SHIFT) - 1 };

void stack_traits_find(const struct frame_expander *expander, stack_trait_vec *out)
{
    struct result *result = expander->result;
    // A marker is a pseudo-frame that plait adds to a stack, such as [gc].
    function_id spin = result_marker(result, MARKER_SPIN);
    function_id overhead = result_marker(result, MARKER_OVERHEAD);
    function_id mpi_wait = result_marker(result, MARKER_MPI_WAIT);
    *vec_slot(out, result->stacks.count) = 0; // makes room for all
    // A stack's callers have a lower id, so their traits are already known.
    for (stack_id stack = 1; stack < result->stacks.count; stack++) {
        const struct result_location *location = &result->locations.at[result->stacks.at[stack].location];
        function_id function = location->frame_count ? result->frames.at[location->first_frame].function : 0;
        unsigned own = (unsigned)location->arithmetic << STACK_ARITHMETIC_SHIFT;
        if (function == expander->unwind_failed || function == expander->native_cut)
            own |= STACK_IS_CUT_SHORT;
        else if (function == mpi_wait)
            own |= STACK_SPINS | STACK_WAITS_FOR_MPI;
        else if (function == spin)
            own |= STACK_SPINS;
        else if (function == overhead)
            own |= STACK_IS_OVERHEAD;
        unsigned of_callers = out->at[result->stacks.at[stack].parent] & INHERITED_TRAITS;
        out->at[stack] = (uint8_t)(of_callers | own);
    }
}
