// Implements the user-defined synchronisation of Intel's ITT API. With it a program declares that it waits
// for an object, from `prepare` until `acquired` or `cancel`, whether it spins or sleeps meanwhile. The wait
// is entered in the table of waiters, so that the thread which releases the object records its stack.
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/ticks.h"
#include "target/agent/itt/types.h"
#include "target/agent/waits/waiters.h"

static void send_text(const void *object, enum wire_named what, const char *text)
{
    if (agent.setting.records_waits && channel_is_open() &&
        !channel_send_blocking(WIRE_NAME, &(struct wire_name){(uint64_t)object, 0, what},
                               sizeof(struct wire_name), text, text ? strnlen(text, WIRE_WAIT_NAME) : 0))
        channel_shared()->lost_records++;
}

static void rename_object(const void *object, const char *name)
{
    send_text(object, WIRE_SYNC_NAME, name);
}

static void create(const void *object, const char *type, const char *name, int attributes)
{
    (void)attributes;
    send_text(object, WIRE_SYNC_TYPE, type);
    rename_object(object, name);
}

static void end_wait(const void *object)
{
    struct agent_thread *self = wait_timer_thread();
    if (self && self->waits.declared.since_ticks && self->waits.declared.address == (uint64_t)object) {
        struct wait wait = {.self = self,
                            .target = ADDRESS_TARGET(object, WIRE_ON_DECLARED),
                            .since_ticks = self->waits.declared.since_ticks};
        self->waits.declared.since_ticks = 0;
        waiters_leave_entry(&self->waits.declared.joined);
        wait_timer_end(&wait);
    }
}

// A thread that prepares for another object before it has this one waits for that from then on.
static void prepare(const void *object)
{
    struct agent_thread *self = range_stream_tid() ? wait_timer_thread() : NULL;
    if (!self || (self->waits.declared.since_ticks && self->waits.declared.address == (uint64_t)object))
        return;
    end_wait((const void *)self->waits.declared.address);
    struct declared_wait *declared = &self->waits.declared;
    *declared = (struct declared_wait){.address = (uint64_t)object, .since_ticks = ticks_now()};
    declared->joined =
        waiters_enter(ADDRESS_TARGET(declared->address, WIRE_ON_DECLARED), declared->since_ticks);
    wait_timer_publish_declared(&self->waits);
}

static void release(const void *object)
{
    if (waiters_may_have((uint64_t)object))
        waiters_before_release((uint64_t)object);
}

const struct itt_function itt_sync_functions[] = {
    {"sync_create", create},
    {"sync_rename", rename_object},
    {"sync_prepare", prepare},
    {"fsync_prepare", prepare},
    {"sync_acquired", end_wait},
    {"fsync_acquired", end_wait},
    {"sync_cancel", end_wait},
    {"fsync_cancel", end_wait},
    {"sync_releasing", release},
    {"fsync_releasing", release},
    {0},
};
