// Takes the stacks of a thread that is running, and changes the result of none of its system calls.
//
// The Python frames are read while a preemptor, or the watcher itself, keeps the thread off its CPU. The
// native ones come from a probe. If that may fire in the kernel too, the preemptor waits for it, and both
// stacks are of one instant. Otherwise the native stack is that of a moment later, and arrives once the
// thread has run again.
#pragma once
#include "record/attach/read_only/watched.h"

// Sets the thread's `held`, `has_held` and `awaits_native`. Its presence must be up to date. It has no `held`
// if its Python stack was half linked.
void running_stacks_take(struct watched *process, struct watched_thread *thread);
// Adds the native stack if that has come. Until then it should be called when the probe's descriptor is
// readable, and at the thread's `collect_at_ns`.
void running_stacks_collect(struct watched *process, struct watched_thread *thread);
// The same, but it waits no longer.
void running_stacks_finish(struct watched *process, struct watched_thread *thread);
