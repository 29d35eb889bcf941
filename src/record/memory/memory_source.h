// The source of memory events: the resident size of each process, and with `-a memory` its allocations. A
// source is a table of callbacks, which are called as the processes' ring buffers are read ("drained") and as
// processes come and go. The poller reads the costly figures, such as PSS, in the background.
#pragma once
#include "record/core/process.h"
#include "record/memory/arena_samples.h"
#include "record/memory/arenas.h"
#include "record/memory/footprint_poller.h"
#include "record/memory/heap_log.h"

extern struct event_source memory_source;

struct recording_memory {
    struct footprint_poller poller;
    uint64_t lost_allocations;
};

struct process_memory {
    struct heap_log heap;
    struct arenas arenas;
    struct resident resident;
    struct footprint_poller_entry poller;
};

static inline struct recording_memory *memory_of_recording(const struct recording *recording)
{
    return recording->states.of[memory_source.index];
}

static inline struct process_memory *memory_of_process(const struct process *process)
{
    return process->states.of[memory_source.index];
}

static inline struct thread_faults *faults_of_thread(const struct thread *thread)
{
    return thread->states.of[memory_source.index];
}
