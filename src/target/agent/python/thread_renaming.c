#include "target/agent/python/thread_renaming.h"

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/thread_name.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/thread.h"

#define LONGEST_GAP_NS (100 * MILLISECOND)
// After a first burst, checking takes at most one part in so many of the process's time.
enum { COST_SHARE = 500 };
#define BURST_NS (2 * SECOND)
enum { STACK_ROOM = 32 << 10 };

// Each check pushes one of these times forward by its cost times COST_SHARE, and no check is made before that
// time. The last checks of ending threads have their own, so that the others cannot crowd them out.
static _Atomic int64_t paid_until_ns, last_checks_paid_until_ns;

static uint64_t hash_of(const char *name)
{
    return hash_bytes(0, name, strlen(name));
}

static bool has_stack_room(const struct agent_thread *self)
{
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    // `alternate.ours` is the alternate signal stack on which samples are taken.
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

static void send_name_if_new(struct agent_thread *self, const struct wire_thread *named)
{
    if (hash_of(named->name) == self->renaming.hash_of_name ||
        (!*self->start.name && is_made_up(named->name)))
        return;
    if (channel_send(WIRE_THREAD_NAME, named, sizeof *named))
        self->renaming.hash_of_name = hash_of(named->name);
}

__attribute__((noinline)) static void check_while_running(struct agent_thread *self)
{
    const struct cpython_walk *walk = &self->python.walk;
    struct wire_thread named = {.tid = self->tid};
    if (cpython_thread_name(walk->runtime, walk->memory, self->pthread, named.name, sizeof named.name))
        send_name_if_new(self, &named);
}

static void forget_earlier_thread(struct agent_thread *self)
{
    if (self->renaming.thread_start_ns != self->start.time_ns)
        self->renaming = (struct renaming){self->start.time_ns, .hash_of_name = hash_of(self->start.name)};
}

static void pay(_Atomic int64_t *until_ns, int64_t now_ns, int64_t cpu_before_ns)
{
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    *until_ns = MAX(*until_ns, now_ns - BURST_NS) + cost_ns * COST_SHARE;
}

void thread_renaming_check(struct agent_thread *self, int64_t now_ns)
{
    struct renaming *renaming = &self->renaming;
    forget_earlier_thread(self);
    if (!self->python.walk.top_frame || now_ns < renaming->next_check_ns || now_ns < paid_until_ns ||
        !has_stack_room(self))
        return;
    // Most threads are named early in their lives.
    renaming->next_check_ns = now_ns + MIN((now_ns - self->start.time_ns) / 4, LONGEST_GAP_NS);

    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    check_while_running(self);
    pay(&paid_until_ns, now_ns, cpu_before_ns);
}

void thread_renaming_check_last(struct agent_thread *self)
{
    int64_t now_ns = clock_now_ns();
    // One check costs little beside a long life, so only the checks of brief threads are rationed.
    bool is_brief = now_ns - self->start.time_ns < LONGEST_GAP_NS;
    if (!self->python_thread_object || !channel_is_open() || !has_stack_room(self) ||
        (is_brief && now_ns < last_checks_paid_until_ns))
        return;
    forget_earlier_thread(self);

    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    struct wire_thread named = {.tid = self->tid};
    if (python_name_of_ending_thread(&self->python, self->python_thread_object, named.name,
                                     sizeof named.name))
        send_name_if_new(self, &named);
    if (is_brief)
        pay(&last_checks_paid_until_ns, now_ns, cpu_before_ns);
}
