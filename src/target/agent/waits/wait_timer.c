#include "target/agent/waits/wait_timer.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/system_call.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/stack_copy.h"
#include "target/agent/core/tick_rate.h"
#include "target/agent/core/ticks.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/waits/descriptor_name.h"
#include "target/agent/waits/gil.h"
#include "target/agent/waits/listening.h"
#include "target/agent/waits/lock_watch.h"
#include "target/agent/waits/waiters.h"

#define SHORT_NS (20 * MICROSECOND)
#define NS_FOR_EACH_STACK MILLISECOND
#define GIL_ROUND_NS (5 * MILLISECOND)
#define BURST_NS (4 * SECOND)

_Atomic uint64_t wait_timer_short_ticks;

// Each stack that is sent moves this time forward by NS_FOR_EACH_STACK, so it runs ahead of the clock while
// the process sends more stacks than its budget.
static _Atomic int64_t paid_until_ns;

static atomic_bool kernel_keeps_counts; // an emulated one may not

static int64_t count_switches(void)
{
    struct rusage usage = {0};
    SYSTEM_CALL(SYS_getrusage, RUSAGE_THREAD, &usage);
    if (!kernel_keeps_counts && (usage.ru_nvcsw || usage.ru_minflt))
        kernel_keeps_counts = true;
    return usage.ru_nvcsw;
}

void wait_timer_begin_thread(struct agent_thread *self)
{
    struct wait_state *state = &self->waits;
    *state = (struct wait_state){0};
    if (!agent.setting.records_waits || !channel_is_open())
        return;
    tick_rate_start();
    lock_watch_end(pthread_self()); // an earlier thread may have had the same handle
    state->checked.time_ns = self->start.time_ns;
    state->checked.cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    state->checked.switches = count_switches();
    struct wire_wait_slot *slot = channel_wait_slot(self->number);
    slot = slot ? slot : &state->spare;
    *slot = (struct wire_wait_slot){.tid = self->tid,
                                    .pthread = pthread_self(),
                                    .stack_low = self->stack_low,
                                    .stack_high = self->stack_high,
                                    .greenlets = greenlets_variable};
    state->slot = slot;
}

// The thread may be running meanwhile, so this never clears a pointer that it could be using.
void wait_timer_begin_injected(struct agent_thread *thread)
{
    struct wait_state *state = &thread->waits;
    if (!agent.setting.records_waits)
        return;
    tick_rate_start();
    state->gil = (struct gil_state){0};
    state->declared.since_ticks = 0;
    state->left_open.since_ticks = state->short_ticks = 0;
    state->checked.time_ns = thread->start.time_ns;
    state->checked.cpu_ns = thread->start.cpu_ns;
    struct wire_wait_slot *slot = channel_wait_slot(thread->number);
    slot = slot ? slot : &state->spare;
    // An earlier recording may have left a wait open. These kinds would never be closed, since no wrapper is
    // on the stack to end them.
    if (!state->slot || !slot->registers.value[ARCH_PC] || slot->target.object == WIRE_ON_GIL)
        slot->since_ticks = 0;
    slot->polled_at = 0;
    slot->tid = thread->tid;
    slot->pthread = thread->pthread;
    slot->stack_low = thread->stack_low;
    slot->stack_high = thread->stack_high;
    state->slot = slot;
}

// Any time that the thread has slept so far was in calls that no wrapper saw, and which the recorder has
// accounted for.
void wait_timer_begin_injected_self(struct agent_thread *self)
{
    self->waits.checked = (__typeof__(self->waits.checked)){
        clock_now_ns(), clock_read_ns(CLOCK_THREAD_CPUTIME_ID), count_switches()};
}

void wait_timer_end_thread(struct agent_thread *self)
{
    if (self->waits.slot)
        self->waits.slot->polled_at = 0;
    waiters_leave(self);
    waiters_leave_entry(&self->waits.declared.joined);
    self->waits.declared.since_ticks = 0;
    self->waits.slot = NULL;
}

void wait_timer_forget_all(void)
{
    paid_until_ns = 0;
    waiters_forget();
    lock_watch_forget();
    gil_forget_waiters();
}

int64_t wait_timer_run_delay_ns(pid_t tid)
{
    char text[96];
    if (!agent.setting.records_waits)
        return 0;
    char *end = stpcpy(text, "/proc/self/task/");
    end = descriptor_name_add_number(end, (uint64_t)tid);
    stpcpy(end, "/schedstat");
    long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC), size = 0;
    if (fd >= 0) {
        size = SYSTEM_CALL(SYS_read, fd, text, sizeof text - 1);
        SYSTEM_CALL(SYS_close, fd);
    }
    text[MAX(size, 0)] = '\0';
    int64_t delay_ns = 0;
    for (const char *digit = strchr(text, ' '); digit && *++digit >= '0' && *digit <= '9';)
        delay_ns = 10 * delay_ns + (*digit - '0');
    return delay_ns;
}

static int64_t to_ns(uint64_t ticks, int64_t now_ns)
{
    double tick_ns = tick_rate_ns(now_ns);
    if (!wait_timer_short_ticks)
        wait_timer_short_ticks = (uint64_t)((double)SHORT_NS / tick_ns);
    return (int64_t)((double)(int64_t)ticks * tick_ns);
}

// The shortest wait that gets a stack of its own.
static int64_t threshold_ns(int64_t now_ns)
{
    return MAX(atomic_load_explicit(&paid_until_ns, memory_order_relaxed) - now_ns, 0) / 4;
}

static void pay_for_stack(int64_t now_ns)
{
    int64_t before_ns = paid_until_ns;
    while (!atomic_compare_exchange_weak(&paid_until_ns, &before_ns,
                                         MAX(before_ns, now_ns - BURST_NS) + NS_FOR_EACH_STACK)) {
    }
}

static void describe_object(struct agent_thread *self, struct wire_wait *record)
{
    // The `self` of the innermost Python frames may be the object that the user knows the lock by.
    wire_wait_add_selves(record, &self->python.walk);
    lock_watch_add(self, record);
    if (wire_is_named_by_text(record->target.object))
        safe_read_prefix(record->target.address, record->name, sizeof record->name - 1);
    if (record->target.object != WIRE_ON_DESCRIPTOR)
        return;
    int fd = (int)record->target.address;
    record->target.identity = descriptor_name(fd, record->name);
    if (!record->listener && strncmp(record->name, "socket at ", strlen("socket at ")) == 0)
        record->listener = listening_socket(fd);
}

static void send_with_stack(struct agent_thread *self, enum wire_kind kind, struct wire_wait *record,
                            int64_t now_ns)
{
    struct wire_sample sample = {.time_ns = now_ns, .tid = self->tid};
    if (channel_shared()->is_paused || self->waits.is_copying)
        return;
    pay_for_stack(now_ns);
    uint64_t signal_mask = stack_copy_begin(self, &sample);
    if (kind == WIRE_WAIT)
        describe_object(self, record);

    arch_capture_here(&sample.registers);
    stack_copy_send(self, &self->python, kind, record, sizeof *record, &sample);
    stack_copy_end(self, &sample, signal_mask);
}

// Decides whether to keep a wait. One that is smaller than `least_ns` is kept with a probability of its size
// over `least_ns`. Its times and its count are divided by that probability, so that the sums stay unbiased.
static bool survives_thinning(struct wire_wait *record, int64_t least_ns, uint64_t dice)
{
    int64_t size_ns = MAX(record->waited_ns, record->count * SHORT_NS);
    if (size_ns <= 0 || size_ns >= least_ns)
        return size_ns > 0;
    record->waited_ns = record->waited_ns * least_ns / size_ns;
    record->spun_ns = record->spun_ns * least_ns / size_ns;
    record->count = (record->count * least_ns + (int64_t)((dice >> 32) % (uint64_t)size_ns)) / size_ns;
    return (int64_t)(dice % (uint64_t)least_ns) < size_ns;
}

__attribute__((noinline)) static void examine(const struct wait *wait, uint64_t ticks)
{
    if (!agent.started && !agent.is_injected_mid_run) // it has left, because of a seccomp filter
        return;
    struct wait_state *state = &wait->self->waits;
    int64_t now_ns = clock_now_ns();
    int64_t duration_ns = to_ns(ticks, now_ns);
    int64_t short_ns = to_ns(state->short_ticks, now_ns);
    int64_t switches = count_switches(), new_switches = switches - state->checked.switches;
    uint64_t short_ticks = state->short_ticks;
    state->short_ticks = 0;
    bool has_slept = new_switches || !kernel_keeps_counts;
    bool is_declared = wait->target.object == WIRE_ON_DECLARED && duration_ns >= SHORT_NS;
    if (!(has_slept || is_declared) || !agent.setting.records_waits || !channel_has_live_recorder(now_ns) ||
        !agent_owns_process())
        return;
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t off_ns = MAX(now_ns - state->checked.time_ns - (cpu_ns - state->checked.cpu_ns), 0);
    state->checked = (__typeof__(state->checked)){now_ns, cpu_ns, switches};
    call_sampler_on_wake(wait->self, cpu_ns);

    // Short calls are seen only as a sum, which goes with the one that happens to complete it.
    bool is_short = duration_ns < SHORT_NS;
    // duration_ns is the call's elapsed time, and waited_ns is the part that the thread spent off the CPU.
    struct wire_wait record = {.target = wait->target,
                               .duration_ns = duration_ns,
                               .waited_ns = MIN(duration_ns + is_short * short_ns, off_ns),
                               .count = is_short ? new_switches : !wait->is_continuation,
                               .was_interrupted = wait->was_interrupted,
                               .has_timed_out = wait->has_timed_out,
                               .listener = wait->listener};
    int64_t own_switches = 1 + (wait->target.object == WIRE_ON_GIL) * duration_ns / GIL_ROUND_NS;
    // A wait that the program has declared counts in full, and spun_ns is its part on the CPU.
    if (is_declared) {
        record.waited_ns = MAX(duration_ns - to_ns(state->declared.gil_ticks, now_ns), 0);
        record.spun_ns = MAX(record.waited_ns - off_ns, 0);
    } else if (!is_short && short_ns && new_switches > own_switches) {
        // Some of the short calls slept too, and their part is left for the next check. The CPU time is
        // shared evenly among the sleeps.
        int64_t on_cpu_ns = MIN(MAX(duration_ns + short_ns - off_ns, 0) / new_switches, SHORT_NS / 2);
        record.waited_ns = MIN(duration_ns - on_cpu_ns, off_ns);
        state->short_ticks = short_ticks;
        state->checked.time_ns -= MIN(short_ns, off_ns - record.waited_ns);
        state->checked.switches -= new_switches - own_switches;
    }
    if (survives_thinning(&record, threshold_ns(now_ns), hash_word(ticks, (uint64_t)now_ns)))
        send_with_stack(wait->self, WIRE_WAIT, &record, now_ns);
}

void wait_timer_examine(const struct wait *wait, uint64_t ticks)
{
    struct wait_state *state = &wait->self->waits;
    atomic_store_explicit(&state->slot->since_ticks, 0, memory_order_relaxed);
    state->short_in_a_row = ticks < wait_timer_short_ticks ? state->short_in_a_row : 0;
    state->gil.ready_at = 0;
    bool is_within_declared = state->declared.since_ticks, is_for_gil = wait->target.object == WIRE_ON_GIL;
    int target_errno = errno;
    if ((!is_within_declared || is_for_gil) && !thread_is_short_of_stack(wait->self))
        examine(wait, ticks);
    errno = target_errno;
    if (is_within_declared && state->slot) {
        state->declared.gil_ticks += is_for_gil ? ticks : 0;
        wait_timer_publish_declared(state);
    }
}

__attribute__((noinline)) static bool note_release(struct agent_thread *self, struct wire_target target,
                                                   uint64_t ticks)
{
    int target_errno = errno;
    int64_t now_ns = clock_now_ns();
    bool matters = to_ns(ticks, now_ns) >= threshold_ns(now_ns) && channel_has_live_recorder(now_ns) &&
                   agent_owns_process();
    if (matters)
        send_with_stack(self, WIRE_RELEASE, &(struct wire_wait){.target = target}, now_ns);
    errno = target_errno;
    return matters;
}

// No wait has ended, so this is left out as soon as the process is over its budget of stacks.
void wait_timer_note_thread_start(void)
{
    struct agent_thread *self = wait_timer_thread();
    if (self && !thread_is_short_of_stack(self))
        note_release(self, (struct wire_target){.object = WIRE_ON_THREAD}, 0);
}

bool wait_timer_note_release(struct agent_thread *self, struct wire_target target, uint64_t since_ticks)
{
    uint64_t ticks = ticks_now() - since_ticks;
    return ticks >= wait_timer_short_ticks && !thread_is_short_of_stack(self) &&
           note_release(self, target, ticks);
}
