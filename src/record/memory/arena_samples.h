// Picks out the CPU samples that point into a process's arenas, and keeps them as touches (touches.h).
#pragma once
#include <stdint.h>

struct process;
struct sample_stack;

// What is kept about each thread.
struct thread_faults {
    uint32_t count; // of its page faults, at its last sample
};

// Call this for each CPU sample, once its stack has been read.
void arena_samples_take(struct process *process, const struct sample_stack *stack);
