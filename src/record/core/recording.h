// What the parts of one recording share. All of it belongs to the thread that drains the rings.
#pragma once
#include "common/base/clock.h"
#include "common/base/intern.h"
#include "record/core/access.h"
#include "record/core/dump_entry.h"
#include "record/cpu/thread_groups.h"
#include "record/ranges/range_log.h"
#include "record/stacks/namer.h"
#include "record/waits/releases.h"

struct recording {
    const struct record_options *options;
    struct store_writer *writer;
    struct catalog *catalog;
    struct namer *namer;

    int64_t start_ns; // on CLOCK_MONOTONIC
    int64_t interval_ns, tick_ns;
    char host[256];
    int64_t pid_space; // the namespace of the recorder, whose pids the result has
    char *agent_path;  // may be NULL
    struct stat agent_file;

    struct access_pool access;
    VEC(struct library *) libraries;
    struct interner rules;
    struct idmap gdb_lists;           // by a file's inode: its place in the next
    VEC(uint64_t) gdb_list_distances; // from its code; 0 if it has no list
    struct interner code_keys;        // and for each, in `codes`:
    VEC(struct python_code *) codes;
    uint32_t process_count, thread_count;

    int64_t intervals, intervals_ns; // between two samples of a thread: their number and sum
    int64_t accounted_ns;
    int64_t uneven_ns; // the part of that which ticks missed, or may have given to the wrong stacks
    int perf_errno;    // why a thread could not get a perf event; 0 if none was refused
    struct thread_groups groups;
    int64_t unseen_children_ns; // the CPU time of those that the watcher was too late for
    dump_entry_vec dump_entries;
    struct range_log ranges;
    struct releases releases;
    struct recent_rows objects; // of waits, by their type and identity
    bool was_detached;          // by the program
    bool was_busy;              // the last round of draining found so much that the next must not wait
    uint64_t lost_samples, lost_records, lost_allocations;
};

// Events are kept to the microsecond, which saves a third of their size.
static inline int64_t recording_round(int64_t time_ns)
{
    return time_ns > 0 ? time_ns - time_ns % MICROSECOND : 0;
}

// From CLOCK_MONOTONIC to the result's time. The program's records can hold any number.
static inline int64_t recording_time(const struct recording *recording, int64_t time_ns)
{
    return recording_round(MIN(MAX(time_ns, recording->start_ns) - recording->start_ns, INT64_C(1) << 54));
}

// Whether a moment on CLOCK_MONOTONIC, or the CPU time of a thread, can be true: neither is much more than
// the age of the machine. A record with another has been written over, and counts as lost.
static inline bool recording_is_plausible(int64_t time_ns)
{
    return time_ns >= 0 && (time_ns < INT64_C(1) << 44 || time_ns - (INT64_C(1) << 44) < clock_now_ns());
}
