// What a thread keeps for the timing of its waits. All zeros at first.
#pragma once
#include <stdbool.h>

#include "common/cpython/locks.h"
#include "common/wire/waits.h"

// All times are ticks.
struct gil_state {
    uint64_t waiting_since, held_since; // each 0 unless it is so now
    // The interpreter makes a call just after it lets go, and takes the GIL again just after that. Each
    // pair shares one reading of the counter. 0 once used.
    uint64_t let_go_at, ready_at;
    uint64_t waited_at_taking;
    bool was_forced_off;  // and has waited for the next holder, which begins its wait for the GIL
    struct wire_gil sums; // up to its last release
};

// A wait that the program has declared. It stands for the calls that block within it.
struct declared_wait {
    uint64_t address, since_ticks; // the second is 0 for none
    uint64_t gil_ticks;            // of waits for the GIL within it, which stay their own
    struct waiters_entry *joined;
};

// The `self` of the innermost Python frame in a thread's last wait for a lock.
struct last_owner {
    uint64_t object, code, inner_lock;
};

struct wait_state {
    struct wire_wait_slot *slot; // NULL unless waits are recorded
    struct wire_wait_slot spare; // for a thread beyond the shared ones
    uint64_t short_ticks;        // in calls that were too short to examine, since the last check
    struct {
        int64_t time_ns, cpu_ns, switches;
    } checked;

    uint32_t short_in_a_row;
    struct {
        uint64_t since_ticks; // 0 for none
        int fd;
    } left_open;            // see wait_timer_leave_open
    uint64_t written_at[8]; // by descriptor, modulo 8
    uint64_t posted_at;     // the last release of a named semaphore that was recorded
    struct waiters_entry *joined;
    struct declared_wait declared;
    uint64_t last_parking;
    struct last_owner last_owner;
    struct cpython_known_types known_types;
    bool is_copying; // the thread's working memory is in use
    struct gil_state gil;
};
