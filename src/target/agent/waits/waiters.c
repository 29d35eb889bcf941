#include "target/agent/waits/waiters.h"

struct waiters_entry waiters_table[WAITERS_SETS][WAITERS_WAYS];

struct waiters_entry *waiters_enter(struct wire_target target, uint64_t since_ticks)
{
    uint64_t address = target.address;
    struct waiters_entry *set = waiters_set(address), *entry = NULL;
    for (int way = 0; way < WAITERS_WAYS; way++)
        if (set[way].address == address || (!set[way].count && !(entry && entry->address == address)))
            entry = &set[way];
    if (entry && entry->count++ == 0) {
        entry->since_ticks = since_ticks;
        entry->lock = wire_lock_of(target);
        entry->address = address;
    }
    return entry;
}

void waiters_leave_entry(struct waiters_entry **joined)
{
    struct waiters_entry *entry = *joined;
    *joined = NULL;
    if (entry && entry->count)
        entry->count--;
}

void waiters_join(const struct wait *wait)
{
    waiters_leave(wait->self);
    wait->self->waits.joined = waiters_enter(wait->target, wait->since_ticks);
}

void waiters_leave(struct agent_thread *self)
{
    waiters_leave_entry(&self->waits.joined);
}

void waiters_forget(void)
{
    for (int set = 0; set < WAITERS_SETS; set++)
        for (int way = 0; way < WAITERS_WAYS; way++)
            if (waiters_table[set][way].count) // so that an unused page stays shared
                waiters_table[set][way].count = 0;
}
