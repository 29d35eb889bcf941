// Takes the stacks of a thread that is running, and changes the result of none of its system calls.
//
// The Python frames are read while the thread is kept off its CPU, either by the calling thread or by a
// *preemptor*: a thread of plait's that spins on that CPU. The native ones come from a *probe*: a perf event
// that fires once the thread has run for some microseconds. If the probe may fire in the kernel too, the
// preemptor waits for it, and both stacks are of one instant. Otherwise the native stack is that of a moment
// later, and arrives once the thread has run again.
#pragma once
#include "record/attach/read_only/watched.h"

// Puts the stacks into `thread->held`, and sets `has_held` and `awaits_native`. `thread->presence`, which
// says whether it is on a CPU, must be up to date. `has_held` stays false if a Python frame was half linked.
void running_stacks_take(struct watched *process, struct watched_thread *thread);
// Adds the native stack if that has come. Until then it should be called when the probe's descriptor is
// readable, and at the thread's `collect_at_ns`.
void running_stacks_collect(struct watched *process, struct watched_thread *thread);
// The same, but gives up on a native stack that has not come.
void running_stacks_finish(struct watched *process, struct watched_thread *thread);
