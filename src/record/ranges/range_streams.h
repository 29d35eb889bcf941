// Reads one process's ranges (spans of time that it marks through NVTX or ITT) in their true order, and hands
// them to `open`, which pairs beginnings with ends. They are written by the "agent", plait's library in the
// process. Each thread writes its pushes and pops to a block of shared memory of its own. All else goes
// through the process's ring buffer, with the position (wire_place) that the thread had reached in its block,
// so the block is read up to there first. common/wire/ranges.h has the details. Nothing in that memory is
// trusted.
#pragma once

#include "common/wire/records.h"
#include "record/core/threads.h"
#include "record/ranges/counters.h"
#include "record/ranges/open_ranges.h"

// A range that was open where a job was submitted. See lent_ranges.h.
struct lent_range {
    struct enclosing_range range;
    pid_t tid; // the thread that was in it
};

typedef VEC(struct lent_range) lent_range_vec;

// The reader of one thread.
struct range_stream {
    pid_t tid;               // 0 in a spare one
    uint32_t block, read;    // the number of its block, and how many words of that have been read
    struct wire_place seen;  // how far it had got when this round began
    uint64_t python_context; // the address of its contextvars.Context at its last sample
    struct thread_ranges ranges;
    const lent_range_vec *lent; // those of the job that it runs; or NULL
};

struct range_streams {
    struct range_log *log;
    struct thread_set *threads;
    struct wire_shared *shared;
    const struct ring *ring;
    pid_t pid; // in its own namespace
    bool forked;

    VEC(struct range_stream) readers;
    id_vec spare;
    struct idmap by_tid;
    struct open_ranges open;
    struct definitions definitions;
    struct counters counters;
    uint32_t highest_block;
    // Oddities are misuses of NVTX and limits that were reached, which are counted for warnings.
    uint64_t lost, oddities[WIRE_ODDITY_COUNT]; // the agent's counts, as far as they are in the log's totals
    int64_t stalled_ns;
};

// In each round, call the first, then read the ring up to its present head, and only then call the second.
void range_streams_begin_round(struct range_streams *streams);
void range_streams_end_round(struct range_streams *streams);
// Takes a record about ranges, their names or counters. Fails for a malformed record.
bool range_streams_take(struct range_streams *streams, const struct ring_record *record);
// The id of the list of ranges that a sample counts for, inside those of `outer`.
context_id range_streams_context(struct range_streams *streams, const struct wire_sample *sample,
                                 context_id outer);
// Those of the thread that a pool's worker works for, at the time of the worker's sample. With a tid of 0,
// that is the only thread with ranges.
context_id range_streams_context_of_caller(struct range_streams *streams, pid_t tid,
                                           const struct wire_sample *sample);
// The reader of a thread; NULL if it has had no ranges. The second makes one if need be.
struct range_stream *range_streams_find(const struct range_streams *streams, pid_t tid);
struct range_stream *range_streams_find_or_add(struct range_streams *streams, pid_t tid);
// Reads a thread's pushes and pops up to a place that one of its own records gives.
void range_streams_read_to(struct range_streams *streams, struct range_stream *reader,
                           struct wire_place place);
// The same up to the time of another thread's record, which is on CLOCK_MONOTONIC.
void range_streams_read_until(struct range_streams *streams, struct range_stream *reader, int64_t time_ns);
// The position in its block that a sleeping thread has reached.
struct wire_place range_streams_place(const struct range_streams *streams, pid_t tid);
void range_streams_end_thread(struct range_streams *streams, pid_t tid, int64_t time_ns);
void range_streams_list_open(const struct range_streams *streams, int64_t time_ns, range_vec *out);
void range_streams_list_labels(const struct range_streams *streams, id_vec *out);
// Ends all ranges that are open. That gives a warning, unless the process lives on.
void range_streams_finish(struct range_streams *streams, int64_t time_ns, bool lives_on);
void range_streams_fini(struct range_streams *streams);
