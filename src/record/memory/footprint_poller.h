// Decides when to read the processes' footprints, which say what their resident memory is made of, and
// applies them. A footprint is read from /proc/PID/smaps_rollup and pagemap, which is costly.
//
// A shared page is divided among the processes that have it at that moment, so their shares add up only if
// all processes are read together. Such a round of readings runs on a thread of its own.
//
// With `-a memory` it reads as often as 2% of a core allows. Any other recording only needs the "overlap":
// how much of the resident sizes is counted twice. It reads only if that can matter and may have changed,
// within 0.5% of a core.
#pragma once
#include <pthread.h>

#include "record/memory/footprint.h"

struct recording;

// What the poller keeps about one process. All zeros at first.
struct footprint_poller_entry {
    int64_t most_shared_bytes;
    // At the last look for changes.
    int64_t cpu_ns, faults, resident_bytes;
};

// All zeros at first.
struct footprint_poller {
    bool has_begun;
    bool is_one_rank;      // of a distributed job whose other ranks are recorded separately
    int64_t paid_until_ns; // the time by which the budget will have covered the rounds so far
    int64_t looked_at_ns;
    uint64_t members;      // the sum of the ids of the processes in the last round, to notice a change
    int64_t changed_bytes; // how much memory may have been shared or unshared since

    pthread_t reader;
    bool is_reading;
    // These belong to the reader thread while it runs.
    VEC(struct footprint) footprints;
    struct store_writer *writer; // NULL without the memory analysis
    int64_t time_ns, cost_ns;
};

// After each poll of the processes, once their ring buffers have been read.
void footprint_poller_update(struct recording *recording, int64_t now_ns);
// Waits for the reader. Must come before the result is closed.
void footprint_poller_fini(struct footprint_poller *poller);
