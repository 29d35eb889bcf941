// Finds the part of a worker's stack that belongs to its job, and remembers the stacks that the agent
// (plait's library in the profiled program) sends only once and afterwards names by a key. Those are the
// stacks of submissions and of allocations. The same key comes again in the jobs of other submitters.
#pragma once
#include "record/core/process.h"

// A thread's own frames, without those of any submitter.
struct job_stack {
    id_vec locations;  // from the leaf
    size_t job_length; // how many of them are the job's; 0 if the stack is in no job
};

struct job_stack_generation {
    struct idmap by_key; // the position in `stacks`, from 1
    VEC(struct job_stack) stacks;
};

// All zeros at first. The old generation serves the records that are still in the ring buffer.
struct job_stacks {
    struct job_stack_generation current, old;
};

// Gives `job_length` for the locations that were made of these Python frames.
size_t job_stack_measure(struct process *process, const struct cpython_frame *frames, size_t count,
                         const id_vec *locations);
// Makes the stack of a submission. It leaves out the frames at the leaf that only pass the job on.
struct job_stack job_stack_of_submitter(struct process *process, const struct cpython_frame *frames,
                                        size_t count, bool is_cut);

// Takes over the stack. When there are very many, it has the agent send them all again.
void job_stacks_add(struct job_stacks *stacks, struct process *process, uint64_t key, struct job_stack stack);
// NULL for an unknown key.
const struct job_stack *job_stacks_find(const struct job_stacks *stacks, uint64_t key);
void job_stacks_fini(struct job_stacks *stacks);
