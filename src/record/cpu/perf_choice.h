// Decides which threads have a perf event. Every thread gets one once it has run for a while, unless it
// switches so often that the event would slow it down. Idle and short threads thus pay nothing.
#pragma once
#include "record/core/process.h"

void perf_choice_see_sample(struct thread_set *set, struct thread *thread, const struct wire_sample *sample);

// Finds the threads that run and are never sampled, because they keep out of the ticks' way. The process's
// clock must have been read before the last draining.
void perf_choice_find_missed(struct process *process);

// At the end: says so if the ticks have sampled much of the CPU time unfairly.
void perf_choice_warn(struct recording *recording);
