#include "agent/thread_renaming.h"

#include "agent/channel.h"
#include "agent/thread.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/numbers.h"
#include "cpython/thread_name.h"

#define LONGEST_GAP_NS (100 * MILLISECOND)
// After a first burst, looking takes at most one part in so many of the process's time.
enum { COST_SHARE = 500 };
#define BURST_NS (2 * SECOND)
enum { STACK_ROOM = 32 << 10 };

static _Atomic int64_t paid_until_ns;

static uint64_t hash_of(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_stack_room(const struct agent_thread *self)
{
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    uint64_t on_ours = here - (uint64_t)self->alternate.ours.ss_sp;
    if (on_ours < self->alternate.ours.ss_size)
        return on_ours > STACK_ROOM;
    return here > self->stack_low + STACK_ROOM && here < self->stack_high;
}

// Python makes these up for threads that it has not started, and for the one that a fork leaves.
static bool is_made_up(const char *name)
{
    return strcmp(name, "MainThread") == 0 || strncmp(name, "Dummy-", strlen("Dummy-")) == 0 ||
           strncmp(name, "Thread-", strlen("Thread-")) == 0;
}

__attribute__((noinline)) static void send_name_if_new(struct agent_thread *self)
{
    const struct cpython_walk *walk = &self->python.walk;
    struct wire_thread named = {.tid = self->tid};
    if (!cpython_thread_name(walk->runtime, walk->memory, self->pthread, named.name, sizeof named.name) ||
        hash_of(named.name) == self->renaming.hash_of_name || (!*self->start.name && is_made_up(named.name)))
        return;
    if (channel_send(WIRE_THREAD_NAME, &named, sizeof named))
        self->renaming.hash_of_name = hash_of(named.name);
}

void thread_renaming_look(struct agent_thread *self, int64_t now_ns)
{
    struct renaming *renaming = &self->renaming;
    if (renaming->thread_start_ns != self->start.time_ns)
        *renaming = (struct renaming){self->start.time_ns, .hash_of_name = hash_of(self->start.name)};
    if (!self->python.walk.top_frame || now_ns < renaming->next_look_ns || now_ns < paid_until_ns ||
        !has_stack_room(self))
        return;
    // Most threads are named early in their lives.
    renaming->next_look_ns = now_ns + MIN((now_ns - self->start.time_ns) / 4, LONGEST_GAP_NS);

    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    send_name_if_new(self);
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    paid_until_ns = MAX(paid_until_ns, now_ns - BURST_NS) + cost_ns * COST_SHARE;
}
