// What a thread keeps for the timing of its "waits", which are calls that may block. A wait that took long is
// "examined": the kernel is asked whether the thread slept. All zeros at first.
#pragma once
#include <stdbool.h>

#include "common/cpython/locks.h"
#include "common/wire/waits.h"

// Times are in ticks of the processor's counter, unless their names end in _ns.
struct gil_state {
    uint64_t waiting_since, held_since; // each 0 unless it is so now
    // The interpreter makes a call just after it lets go of the GIL, and asks for the GIL just after that
    // call returns. These are those two times, kept so that each takes only one reading of the counter. 0
    // once used.
    uint64_t let_go_at, ready_at;
    uint64_t waited_at_taking; // all threads' total wait for the GIL when this one took it
    // It was made to drop the GIL, and its wait for the GIL began with that handover.
    bool was_forced_off;
    struct wire_gil sums; // how long it has held the GIL and others have waited, up to its last release
};

// A wait that the program has declared through Intel's ITT API. It stands for the calls that block within it.
struct declared_wait {
    uint64_t address, since_ticks; // the second is 0 for none
    uint64_t gil_ticks; // the time of the waits for the GIL within it, which are recorded separately
    struct waiters_entry *joined; // its entry in the table of addresses that threads are waiting on
};

// The `self` of the innermost Python frame in a thread's last wait for a lock.
struct last_owner {
    uint64_t object, code, inner_lock;
};

struct wait_state {
    // Shows the recorder (the plait process) the wait in progress; NULL unless waits are recorded.
    struct wire_wait_slot *slot;
    struct wire_wait_slot spare; // used if the shared memory has no slot left
    uint64_t short_ticks;        // in calls that were too short to examine, since the last check
    struct {
        int64_t time_ns, cpu_ns, switches;
    } checked; // the clocks and the count of context switches at the last examination

    uint32_t short_in_a_row;
    struct {
        uint64_t since_ticks; // 0 for none
        int fd;
    } left_open; // a call whose wrapper noted only its start; it ends when the thread asks for the GIL
    uint64_t written_at[8]; // the time of the last write, by descriptor modulo 8
    uint64_t posted_at;     // the last release of a named semaphore that was recorded
    struct waiters_entry *joined;
    struct declared_wait declared;
    uint64_t last_parking; // identifies the last attempt to lock, so that its rounds count as one wait
    struct last_owner last_owner;
    struct cpython_known_types known_types; // a cache for recognising Python's lock types
    bool is_copying;                        // the thread's working memory is in use
    struct gil_state gil;
};
