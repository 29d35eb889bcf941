// Decides which threads have a perf event. Every thread gets one once it has run for a while, unless it
// switches so often that the event would slow it down. Idle and short threads thus pay nothing.
//
// A thread without one is sampled by a CPU timer, which fires only at the kernel's tick.
#pragma once
#include "record/core/process.h"

void perf_choice_see_sample(struct thread_set *set, struct thread *thread, const struct wire_sample *sample);

// Finds the threads that run and are never sampled, because they keep out of the ticks' way. It looks for
// them when the process's CPU clock is ahead of its samples. So that clock must have been read before the
// ring was drained, or samples that are merely unread would look missing.
void perf_choice_find_missed(struct process *process);

// At the end: warns if the ticks have sampled much of the CPU time unfairly.
void perf_choice_warn(struct recording *recording);
