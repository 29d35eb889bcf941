// Turns one process's waits into events, and gives each stretch of a wait to the release that ends it.
// All zeros at first.
#pragma once
#include "waits/objects.h"

struct process;

enum { RELEASES_KEPT = 8 };

struct release {
    int64_t time_ns;
    uint32_t thread, stack;
};

// The last few of one address.
struct release_list {
    uint64_t address;
    size_t count;
    struct release at[RELEASES_KEPT];
};

// What was found in a slot.
struct open_wait {
    uint64_t since_ticks; // 0 for nothing
    uint64_t address;
    struct wait_event event;
};

struct wait_log {
    struct wait_objects objects;
    struct idmap by_address;
    VEC(struct release_list) releases;
    VEC(struct open_wait) open; // by slot
};

// For WIRE_WAIT and WIRE_RELEASE. Fails for a malformed record.
bool wait_log_take(struct process *process, const struct ring_record *record);
// Takes the stacks of waits that have been open for long. The ring must have been drained.
void wait_log_watch(struct process *process, int64_t now_ns);
// Ends the waits that are still open.
void wait_log_finish(struct process *process, int64_t end_ns);
void wait_log_fini(struct wait_log *log);
