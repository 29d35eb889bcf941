// Puts the work of a job under the code that submitted it, and into its ranges. A job is a call that Python
// code gives to a pool of threads, such as a ThreadPoolExecutor's. This source takes the records of
// common/wire/jobs.h, and makes no events: it changes the stacks of samples, waits and allocations.
//
// Each function is about the place that reading has reached in the process's ring buffer.
#pragma once
#include "record/core/process.h"

extern struct event_source job_source;

// For the stack that has just been unwound into `process->work`, from these Python frames. If it is inside a
// job, the submitter's stack replaces the worker's root, and the thread is in the submitter's ranges until
// the next call. Else the thread is in its own ranges only.
void job_source_place_stack(struct process *process, pid_t tid, const struct cpython_frame *frames,
                            size_t count);

// An allocation's stack is sent only once, but then recurs in the jobs of other submitters. So call the first
// when it has just been placed, and the second for each use of its key. That returns the stack under the
// thread's present submitter, or `sent` if it is in no job.
void job_source_keep_stack(struct process *process, uint64_t key);
stack_id job_source_place_kept_stack(struct process *process, pid_t tid, uint64_t key, stack_id sent);
// Differs between jobs whose events would get other stacks or ranges. 0 if the thread has no job.
uint64_t job_source_hash_of_submitter(const struct process *process, pid_t tid);
