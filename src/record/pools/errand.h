// For events that a thread pool's worker causes, and that another source of events holds, such as its
// allocations. Which caller a worker works for is known only some time afterwards, when the thread may have
// ended. So what is needed to find that caller is noted at once, as an *errand*.
//
// Times count from the start of the result. parallel.c has these functions.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "store/file/model.h"

struct process;

struct errand {
    stack_id stack; // the worker's own; 0 if there is no errand
    pid_t creator;  // the thread that started the worker
    bool may_outlast_call;
};

// There is none unless the thread is a worker. The stack must be one that sample_stack_read has given,
// however long ago.
struct errand parallel_note_errand(struct process *process, pid_t tid, stack_id stack);
// A number that changes when a thread's caller may have. It is 0 for a thread that is in no pool, and is
// cheap.
uint64_t parallel_version(const struct process *process, pid_t tid);
// The callers are known up to this time. Errands up to then must be put under them when the process's ring
// buffer has next been read to its end, since they are forgotten soon after.
int64_t parallel_known_until_ns(const struct process *process);
// Sets the event's stack to the errand's, under its caller if it has one at the event's time. An event that
// is in no range of its own gets the caller's.
void parallel_put_under_caller(struct process *process, struct errand errand, struct event *event);
