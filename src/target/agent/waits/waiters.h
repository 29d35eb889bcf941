// A table of the addresses, such as those of locks, that threads are waiting on. A thread that releases a
// lock records its stack, to show who ended the wait, only if the address is in the table. The table is small
// and takes no lock: for a wait that finds no room in it, no releasing stack is recorded.
#pragma once
#include <errno.h>
#include <threads.h>

#include "target/agent/core/ticks.h"
#include "target/agent/waits/wait_timer.h"

enum { WAITERS_SETS = 2048, WAITERS_WAYS = 2 };

struct waiters_entry {
    _Atomic uint64_t address;
    // The lock's own address; it differs if each waiter parks on its own semaphore.
    _Atomic uint64_t lock;
    _Atomic uint64_t since_ticks; // the first waiter's, or the last release that was recorded
    _Atomic uint64_t count;
};

extern struct waiters_entry waiters_table[WAITERS_SETS][WAITERS_WAYS];

static inline struct waiters_entry *waiters_set(uint64_t address)
{
    return waiters_table[(address * UINT64_C(0x9e3779b97f4a7c15) >> 40) % WAITERS_SETS];
}

// NULL if there is no room.
struct waiters_entry *waiters_enter(struct wire_target target, uint64_t since_ticks);
void waiters_leave_entry(struct waiters_entry **joined);

// A thread is in at most one entry. If it leaves a call by longjmp, its next wait takes it out of the old
// entry.
void waiters_join(const struct wait *wait);
void waiters_leave(struct agent_thread *self);
void waiters_forget(void);

#define ADDRESS_TARGET(address, kind) ((struct wire_target){(uint64_t)(address), (uint64_t)(address), (kind)})

// The calls of pthread and of C11 return their error, and the others set errno.
static inline bool waiters_is_timeout(int result)
{
    return result == ETIMEDOUT || result == thrd_timedout || (result == -1 && errno == ETIMEDOUT);
}

// Makes the call as a waiter, ends the wait, and gives the call's result.
#define CALL_AS_WAITER(wait, call) \
    ({ \
        waiters_join(&(wait)); \
        long result_ = (call); \
        (wait).was_interrupted = \
            (int)result_ == -1 && errno == EINTR && (wait).target.object != WIRE_ON_BARRIER; \
        (wait).has_timed_out = waiters_is_timeout((int)result_); \
        waiters_leave((wait).self); \
        wait_timer_end(&(wait)); \
        result_; \
    })

static inline bool waiters_may_have(uint64_t address)
{
    const struct waiters_entry *set = waiters_set(address);
    return set[0].address == address || set[1].address == address;
}

static inline void waiters_before_release(uint64_t address)
{
    struct agent_thread *self = wait_timer_thread();
    for (struct waiters_entry *entry = waiters_set(address), *end = entry + WAITERS_WAYS; self && entry < end;
         entry++)
        if (entry->address == address && entry->count &&
            wait_timer_note_release(self, (struct wire_target){.address = entry->lock}, entry->since_ticks))
            entry->since_ticks = ticks_now();
}
