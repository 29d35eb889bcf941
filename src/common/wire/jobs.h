// How jobs travel from the agent (plait's library inside the profiled program) to the recorder (the plait
// process that writes the result). A job is a call that a thread submits to a pool of Python threads.
//
// A job is known by the address of the object that carries it to the worker. That object lives from the
// submission until the job has started, and both records go through the process's one ring buffer. So the
// last submission at an address is always the right one.
#pragma once
#include "common/wire/ranges.h"

// The record WIRE_SUBMISSION. The submitter's Python frames follow it only the first time, and `stack_key`
// stands for them from then on.
struct wire_submission {
    uint64_t job, stack_key;
    uint64_t python_context; // as in a wire_sample
    int32_t tid;
    struct wire_place place; // how far the thread's log of NVTX pushes and pops had got
    uint32_t is_cut;         // the outer frames are left out
};

// The record WIRE_JOB_START. It also ends the thread's last job.
struct wire_job_start {
    uint64_t job; // 0 if no other begins
    int32_t tid;
};
