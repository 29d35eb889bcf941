// Remembers the frames of the stacks that pools' workers have had, so that an event which has only a stack's
// id can be put under its caller. It is bounded: stacks that have long been unused are forgotten.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/file/ids.h"

struct library;

struct worker_stack {
    const struct library *pool;
    size_t first, count; // in its generation's `locations`
};

struct worker_stack_generation {
    struct idmap by_id; // the position in `stacks`, from 1
    VEC(struct worker_stack) stacks;
    id_vec locations;
};

// All zeros at first.
struct worker_stacks {
    struct worker_stack_generation current, previous;
};

// The pool whose worker has had that stack; NULL if it is not known.
const struct library *worker_stacks_find_pool(const struct worker_stacks *stacks, stack_id id);
// `locations` are those of the stack that are worth keeping, from the leaf.
void worker_stacks_add(struct worker_stacks *stacks, stack_id id, const struct library *pool,
                       const location_id *locations, size_t count);
// Sets `out` to those. The stack must be known.
void worker_stacks_copy(struct worker_stacks *stacks, stack_id id, id_vec *out);
void worker_stacks_fini(struct worker_stacks *stacks);
