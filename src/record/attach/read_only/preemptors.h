// Holds a running thread of another process still, by taking its CPU for a moment.
//
// A signal or a ptrace stop would interrupt the thread's system call. Losing the CPU does not: it happens to
// every thread all the time. So each CPU gets a *preemptor*, a thread of ours that is pinned to it and does
// nothing but spin when it is called. The scheduler may refuse, so the caller must check that the thread
// stood still.
#pragma once
#include <stdbool.h>

#include "common/base/vec.h"

struct preemptor;

// Indexed by CPU. All zeros at first. The preemptors last as long as the process.
typedef VEC(struct preemptor *) preemptor_vec;

// NULL if that CPU's preemptor has not started yet, or may not run there.
struct preemptor *preemptors_find(preemptor_vec *preemptors, int cpu);

// The preemptor takes its CPU at once.
void preemptor_call(struct preemptor *preemptor);
// The preemptor takes its CPU when `fd` becomes readable.
void preemptor_call_upon(struct preemptor *preemptor, int fd);
// Spins until the preemptor has taken its CPU, but only for some tens of microseconds.
bool preemptor_wait(const struct preemptor *preemptor);
// Ends a call. If this does not come within a millisecond, the preemptor leaves by itself.
void preemptor_release(struct preemptor *preemptor);
