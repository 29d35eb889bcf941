// Tells the recorder (the plait process) when a lock that has been waited for is destroyed, since a later
// lock at that address is a different one. Also says what kind of Python object a lock belongs to.
// SIGNAL-SAFE.
//
// Only the locks of recorded waits are watched, so destroying any other costs a look at one cache line.
#pragma once
#include "target/agent/core/thread.h"

enum { LOCK_WATCH_SETS = 2048, LOCK_WATCH_WAYS = 4 };

// A lock that finds its set full takes the place of another, whose end may then be missed.
extern _Atomic uint64_t lock_watch_table[LOCK_WATCH_SETS][LOCK_WATCH_WAYS];

static inline _Atomic uint64_t *lock_watch_set(uint64_t address)
{
    return lock_watch_table[(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % LOCK_WATCH_SETS];
}

// NULL unless it is watched.
static inline _Atomic uint64_t *lock_watch_find(uint64_t address)
{
    _Atomic uint64_t *set = lock_watch_set(address);
    for (int way = 0; way < LOCK_WATCH_WAYS; way++)
        if (atomic_load_explicit(&set[way], memory_order_relaxed) == address)
            return &set[way];
    return NULL;
}

// Completes the record of a wait that has just ended, whose Python stack has been taken, and watches its
// lock.
void lock_watch_add(struct agent_thread *self, struct wire_wait *record);
// Keeps errno.
void lock_watch_end(uint64_t address);
// Empties the table, for a new recording or a fork child.
void lock_watch_forget(void);
