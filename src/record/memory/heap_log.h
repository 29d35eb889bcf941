// Reads a process's records of allocations and frees, finds their stacks, and applies them to its live heap,
// the set of blocks that it holds. The records come through a ring buffer from the "agent", plait's library
// in that process.
#pragma once
#include "common/wire/ring.h"
#include "record/memory/live_heap.h"
#include "record/memory/worker_cohorts.h"

struct process;

struct heap_log {
    struct live_heap live;
    struct worker_cohorts worker_cohorts;
    // The agent sends each stack once, and afterwards only a key for it.
    struct idmap stacks;      // their ids, by key
    struct idmap old_stacks;  // from before heap_log_renew_stacks, for records that are still in the ring
    struct idmap blas_stacks; // the stacks whose mappings count as reserved address space rather than as heap
    int64_t most_outside_bytes; // the most resident memory that the heap did not explain
    bool has_warned;
    uint64_t lost; // the agent's count of lost allocations, as far as it is in the recording's total
};

void heap_log_init(struct process *process);
// Fails for a malformed record.
bool heap_log_take(struct process *process, const struct ring_record *record);
// Call this each time that the ring has been read, to write the sums that are due. With INT64_MAX it holds
// nothing back.
void heap_log_settle(struct process *process, int64_t time_ns);
// Has the agent send its stacks again.
void heap_log_renew_stacks(struct process *process);
void heap_log_fini(struct heap_log *log);
