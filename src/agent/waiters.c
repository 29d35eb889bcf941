#include "agent/waiters.h"

struct waiters_entry waiters_table[WAITERS_SETS][WAITERS_WAYS];

void waiters_join(const struct wait *wait)
{
    waiters_leave(wait->self);
    struct waiters_entry *set = waiters_set(wait->target.address), *entry = NULL;
    for (int way = 0; way < WAITERS_WAYS; way++)
        if (set[way].address == wait->target.address ||
            (!set[way].count && !(entry && entry->address == wait->target.address)))
            entry = &set[way];
    if (entry && entry->count++ == 0) {
        entry->since_ticks = wait->since_ticks;
        entry->address = wait->target.address;
    }
    wait->self->waits.joined = entry;
}

void waiters_leave(struct agent_thread *self)
{
    struct waiters_entry *entry = self->waits.joined;
    self->waits.joined = NULL;
    if (entry && entry->count)
        entry->count--;
}

void waiters_forget(void)
{
    for (int set = 0; set < WAITERS_SETS; set++)
        for (int way = 0; way < WAITERS_WAYS; way++)
            if (waiters_table[set][way].count) // so that an unused page stays shared
                waiters_table[set][way].count = 0;
}
