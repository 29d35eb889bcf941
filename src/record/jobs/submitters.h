// Keeps the submitters of the jobs that wait or run in one process. A submitter is the stack that submitted a
// job, with the ranges that were open. Jobs whose submitters are alike share one, so a million jobs from one
// loop take one entry.
#pragma once
#include "record/callers/caller.h"
#include "record/jobs/job_stacks.h"
#include "record/ranges/range_streams.h"

typedef uint32_t submitter_id; // 0 for none

struct submitter {
    struct caller caller; // has no context, since that changes when one of the ranges ends
    lent_range_vec ranges;
    uint64_t hash;
    size_t references;
    // If jobs submit jobs: how many such steps the stack shows, and how many of its locations are those of
    // the code that submitted the first.
    size_t nesting, first_length;
};

// All zeros at first.
struct submitters {
    VEC(struct submitter *) all; // by id, less 1; NULL where there is none
    id_vec spare;
    struct idmap by_hash;
    struct submitter draft; // kept from one submission to the next, to save allocating it
};

// Returns a new reference. `outer` is the submitter of the job that this one runs in, and may be NULL.
submitter_id submitters_add(struct submitters *submitters, struct catalog *catalog,
                            const struct job_stack *stack, const struct submitter *outer,
                            const lent_range_vec *ranges);
void submitters_retain(struct submitters *submitters, submitter_id id);
// Both accept 0.
const struct submitter *submitters_at(const struct submitters *submitters, submitter_id id);
void submitters_release(struct submitters *submitters, submitter_id id);
// Appends the ids of the labels of their ranges.
void submitters_list_labels(const struct submitters *submitters, id_vec *out);
// Leaves an empty set.
void submitters_fini(struct submitters *submitters);
