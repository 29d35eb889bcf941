#include "record/pools/routine.h"

#include "common/base/hash.h"

// A few samples of real work fall just outside a call. So less than this part of the time does not count.
enum { NEGLIGIBLE_PART = 16 };

uint64_t routine_shape_of(const id_vec *stack)
{
    uint64_t shape = 0;
    for (size_t i = 1; i < stack->count; i++)
        shape = hash_word(shape, stack->at[i]);
    return shape;
}

void routine_add(struct routine *routine, uint64_t shape, int64_t cpu_ns)
{
    routine->cpu_ns += cpu_ns;
    for (size_t i = 0; i < ROUTINE_SHAPES; i++) {
        if (routine->parts[i].shape == shape || !routine->parts[i].cpu_ns) {
            routine->parts[i].shape = shape;
            routine->parts[i].cpu_ns += cpu_ns;
            return;
        }
    }
    routine->other_ns += cpu_ns;
}

bool routine_is_small_loop(const struct routine *routine)
{
    return routine->other_ns <= routine->cpu_ns / NEGLIGIBLE_PART;
}

bool routine_has(const struct routine *routine, uint64_t shape)
{
    for (size_t i = 0; i < ROUTINE_SHAPES; i++)
        if (routine->parts[i].shape == shape && routine->parts[i].cpu_ns > routine->cpu_ns / NEGLIGIBLE_PART)
            return true;
    return false;
}
