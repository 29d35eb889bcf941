// Turns a process's records of allocations and frees into events.
#pragma once
#include "common/wire/ring.h"
#include "record/memory/live_heap.h"

struct process;

struct heap_log {
    struct live_heap live;
    struct idmap stacks;        // by the agent's key
    struct idmap old_stacks;    // of the generation before, for what is still on its way
    struct idmap blas_stacks;   // those whose mappings count as reserved
    int64_t most_outside_bytes; // of resident memory that the heap did not explain
    bool has_warned;
    uint64_t lost; // as far as they have been counted
};

void heap_log_init(struct process *process);
// Fails for a malformed record.
bool heap_log_take(struct process *process, const struct ring_record *record);
// After each round of draining. With INT64_MAX it holds nothing back.
void heap_log_settle(struct process *process, int64_t time_ns);
// Has the agent send its stacks again.
void heap_log_renew_stacks(struct process *process);
void heap_log_fini(struct heap_log *log);
