// Chooses the samples of a watched thread's CPU time, and weighs them.
//
// The watcher (plait's process that samples a program from outside) looks at instants that are random and
// independent of each other. A look that finds a thread on a CPU is a *hit*, and stands for the mean time
// between two looks. Hits that add up to the sampling interval make a sample. Each instant of CPU time is
// thus as likely to be sampled as any other.
#pragma once
#include "record/attach/read_only/watched.h"

void cpu_samples_begin_thread(const struct watch *watch, struct watched_thread *thread);
// `spacing_ns` is the mean time between two looks at this thread.
void cpu_samples_look(struct watched *process, struct watched_thread *thread, int64_t spacing_ns);
// A sample is held back until a one-shot perf event, the thread's *probe*, delivers its native stack. This
// sends the held sample if that stack has come.
void cpu_samples_collect(struct watched *process, struct watched_thread *thread);
// Sends the held sample, with or without a native stack.
void cpu_samples_flush(struct watched *process, struct watched_thread *thread);
// Sends a sample that has waited for long, and closes a probe that is no longer used.
void cpu_samples_tend(struct watched *process, struct watched_thread *thread, int64_t now_ns);
