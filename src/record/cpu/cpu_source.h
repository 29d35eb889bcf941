// The source of CPU samples: turns them into events whose times add up to each thread's CPU clock.
//
// The samples come from the agent (plait's library in the process) or, in a read-only attach, from outside.
// An `event_source` is a table of callbacks that the recording loop calls, with state of its own for the
// recording, each process and each thread. "Ticks" are CPU timers, which fire only at the kernel's tick.
#pragma once
#include "record/core/process.h"
#include "record/cpu/thread_cpu.h"
#include "record/cpu/thread_groups.h"

extern struct event_source cpu_source;

struct recording_cpu {
    int64_t intervals, intervals_ns; // between two samples of a thread: their number and sum
    int64_t uneven_ns;               // the CPU time that ticks missed, or may have given to the wrong stacks
    int perf_errno;                  // why a thread could not get a perf event; 0 if none was refused
    struct thread_groups groups;
};

// The search for threads that the ticks miss.
struct process_cpu {
    // The least by which the process's CPU clock has been ahead of its events since the last search.
    int64_t debt_ns;
    int fruitless_searches; // in a row
};

static inline struct recording_cpu *cpu_of_recording(const struct recording *recording)
{
    return recording->states.of[cpu_source.index];
}

static inline struct process_cpu *cpu_of_process(const struct process *process)
{
    return process->states.of[cpu_source.index];
}

static inline struct thread_cpu *cpu_of_thread(const struct thread *thread)
{
    return thread->states.of[cpu_source.index];
}
