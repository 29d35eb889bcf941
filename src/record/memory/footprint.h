// One reading of what a process's resident memory is made of. The kernel walks all its pages for that, which
// takes some milliseconds for each GiB. So the reading has copies of all that it needs, and any thread can
// make it.
#pragma once
#include <sys/types.h>

#include "record/memory/regions.h"
#include "record/memory/resident.h"
#include "store/write/writer.h"

struct process;

struct footprint {
    // What the recorder knew as the reading began.
    process_id process;
    thread_id thread;
    pid_t pid;
    bool is_forked;
    int64_t heap_bytes, reserved_bytes, our_bytes;
    struct resident_size before;
    region_vec blocks;       // the large ones. The reading sets what is untouched of each
    region_vec reservations; // the large ones
    int64_t most_shared_bytes;

    // What the reading found.
    bool is_read;
    struct resident_size size;
    int64_t proportional_bytes, private_bytes, file_bytes, shared_memory_bytes;
    int64_t untouched_bytes, copied_bytes;
    int64_t unchecked_bytes;    // touched ones of which the kernel would not say if they were only read
    bool has_hidden_zero_pages; // those are more than the process holds
    VEC(struct event) used_reservations; // a stack and its bytes in each
};

// On the thread that drains the rings.
void footprint_init(struct footprint *footprint, const struct process *process);
void footprint_read(struct footprint *footprint);
// For processes that were read one after the other, once all have been. A page that changed hands meanwhile
// could count twice, so this takes off the shared pages that have come or gone.
void footprint_discount_changes(struct footprint *footprint);
// Writes the events of the memory analysis.
void footprint_write(const struct footprint *footprint, struct store_writer *writer, int64_t time_ns);
void footprint_fini(struct footprint *footprint);
