// Reads what a process's resident memory is made of, from /proc/PID/smaps_rollup and pagemap. The kernel
// walks all the pages for that, which takes some milliseconds for each GiB. So the struct has copies of all
// that it needs, and a background thread can do the reading.
//
// A page is "untouched" if it has never been written to. A "reservation" is address space that is mapped but
// is not counted as heap, such as a stack. An "arena" (arenas.h) is one whose resident pages are. The
// "recorder" is the `plait record` process.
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
    int64_t heap_bytes, reserved_bytes;
    int64_t our_bytes; // of the memory that it shares with the recorder
    struct resident_size before;
    region_vec blocks;         // large heap blocks; the reading sets what is untouched of each
    region_vec reservations;   // the large ones, other than arenas
    int64_t released_pages;    // as in arena_readings.h
    int64_t most_shared_bytes; // the most anonymous memory that it has ever shared with its relatives

    // What the reading found.
    bool is_read;
    struct resident_size size;
    int64_t proportional_bytes, private_bytes, file_bytes, shared_memory_bytes;
    int64_t untouched_bytes;
    int64_t lazily_freed_bytes; // by MADV_FREE, and not written to since; -1 if that is not known
    int64_t copied_bytes;       // by copy-on-write, since a fork
    int64_t unchecked_bytes;    // count as touched, but the kernel would not say if they were only read
    bool has_hidden_zero_pages; // some were only read, since they exceed what the process holds
    VEC(struct event) used_reservations; // each has a stack that reserved memory, and the bytes of it in use
};

// Copies what the reading needs. Call this on the recorder's main thread.
void footprint_init(struct footprint *footprint, const struct process *process);
void footprint_read(struct footprint *footprint);
// Call this once all processes have been read, one after the other. A page that passed from one to another
// meanwhile could count twice, so this subtracts the shared pages that have come or gone.
void footprint_discount_changes(struct footprint *footprint);
// Reads only `lazily_freed_bytes`, which costs as much.
int64_t footprint_read_lazily_freed(int proc_fd);
// Writes the events of the memory analysis.
void footprint_write(const struct footprint *footprint, struct store_writer *writer, int64_t time_ns);
void footprint_fini(struct footprint *footprint);
