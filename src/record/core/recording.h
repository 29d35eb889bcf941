// The state that all parts of one recording share. It belongs to the thread that reads ("drains") the ring
// buffers of the profiled processes, in rounds. Those are filled by the "agent", plait's library in each
// process. The "result" is the SQLite file that is being written.
#pragma once
#include "common/base/clock.h"
#include "common/base/intern.h"
#include "record/core/access.h"
#include "record/core/catalog.h"
#include "record/core/dump_entry.h"
#include "record/core/event_source.h"
#include "record/core/gate.h"
#include "record/core/tick_clock.h"
#include "record/origins/string_code.h"
#include "record/stacks/namer.h"

struct recording {
    const struct record_options *options;
    struct store_writer *writer;
    struct catalog *catalog; // gives ids to functions and locations
    struct namer *namer;     // looks up the symbols of native addresses

    int64_t start_ns;             // on CLOCK_MONOTONIC
    int64_t interval_ns, tick_ns; // between samples, and between the kernel's timer ticks
    char host[256];
    int64_t pid_space; // the inode of our pid namespace, which the result's pids belong to
    char *agent_path;  // may be NULL
    struct stat agent_file;

    // The sources of events (CPU samples, waits, memory and so on), and the state of each.
    struct source_list sources;
    struct source_states states;
    struct tick_clock clock; // for the times that agents take from the processor's counter
    struct gate gate;        // drops the events of pauses, and passes the rest to the writer

    VEC(struct process *) processes; // those that have not ended
    // Shares out address space and descriptors among the processes.
    struct access_pool access;
    VEC(struct library *) libraries;
    struct interner rules; // for unwinding; equal ones are kept once

    struct interner code_keys; // identifies Python's code objects; an id less 1 is the index into `codes`
    VEC(struct python_code *) codes;
    struct string_code_evidence string_code; // tells which code from strings is the user's
    uint32_t process_count, thread_count;

    int64_t accounted_ns;       // the CPU time that events stand for so far
    int64_t unseen_children_ns; // the CPU time of children that ended before they could be attached to
    // The state of each thread, for `plait dump`.
    dump_entry_vec dump_entries;

    bool was_detached; // the program has asked for the recording to stop
    bool was_busy;     // the last round of draining found so much that the next must not wait
    uint64_t lost_samples, lost_records;
};

// Sets an entry of the result's table `meta`.
void recording_put_number(const struct recording *recording, const char *key, int64_t value);
// Replaces the list of the events of one kind that have begun and not ended. `width` counts their columns.
void recording_put_open_events(const struct recording *recording, enum store_table table, const void *rows,
                               size_t count, size_t width);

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

// Whether a moment on CLOCK_MONOTONIC, or the CPU time of a thread, is plausible: neither is much more than
// the machine's uptime. If not, the program has overwritten the record, which then counts as lost.
static inline bool recording_is_plausible(int64_t time_ns)
{
    return time_ns >= 0 && (time_ns < INT64_C(1) << 44 || time_ns - (INT64_C(1) << 44) < clock_now_ns());
}
