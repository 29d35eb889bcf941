// Says on whose behalf code runs. A program hands work to other threads, tasks or greenlets, whose own stacks
// do not show who asked for it. The *caller* is the code that did, with the ranges that it was in. Whatever
// the work costs is recorded under the caller's stack, so that it comes back to the caller's line.
#pragma once
#include "common/base/vec.h"
#include "record/core/catalog.h"

// All zeros is no caller.
struct caller {
    id_vec stack;       // its locations, from where it handed the work over to the root
    context_id context; // the list of ranges that were open
    bool is_ambiguous;  // several callers are possible, and `stack` has only what they have in common
};

// Makes a caller of a copy of `count` locations, leaf first.
struct caller caller_make(const location_id *stack, size_t count, context_id context);
struct caller caller_copy(const struct caller *caller);
// Notes that `other` may be the caller just as well. That leaves the frames from the root that both share.
void caller_add_alternative(struct caller *caller, const struct caller *other);
// Continues `stack`, which is that of the work, with a pseudo-frame named `marker` and the caller's frames.
// The marker says how the work was handed over, and may be NULL.
void caller_append_to(const struct caller *caller, struct catalog *catalog, const char *marker,
                      id_vec *stack);
void caller_fini(struct caller *caller);
