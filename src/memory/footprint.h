// Reads what a process's resident memory is made of. The kernel walks all its pages for that, which takes
// some milliseconds for each GiB. So a reading has a thread of its own, and all take up to 2% of a core
// together.
#pragma once
#include <pthread.h>

#include "memory/regions.h"

struct process;

// All zeros at first.
struct footprint {
    pthread_t reader;
    bool is_reading;
    int64_t paid_until_ns, cpu_then_ns;

    // The reader's, while there is one.
    const struct process *process;
    region_vec blocks;
    int64_t time_ns, heap_bytes, reserved_bytes, our_bytes;
    int64_t most_shared_bytes, cost_ns;
};

// Begins a reading if one is due. The ring must have been drained just now.
void footprint_tend(struct process *process, int64_t now_ns, size_t process_count);
// Waits for the reader. Must come before the process is freed.
void footprint_fini(struct footprint *footprint);
