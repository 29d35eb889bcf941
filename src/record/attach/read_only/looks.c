#include "record/attach/read_only/looks.h"

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/cpython/gil_place.h"
#include "common/wire/pthread_of.h"
#include "record/attach/read_only/capture.h"
#include "record/attach/read_only/cpu_samples.h"
#include "record/attach/read_only/running_stacks.h"
#include "record/waits/blocked_stacks.h"

enum { DESCRIPTOR_SIZE = 1024, THREADS_WITH_KEPT_FILES = 256, TRIES_FOR_A_WHOLE_STACK = 20 };
enum {
    WAITS_TO_CORRECT_AN_ERROR = 8,
    // A wait's weight is capped by the thread's sleep time that no wait has been given yet. This many
    // sampling intervals of that time are not handed out as corrections, so that the cap seldom applies.
    INTERVALS_IN_RESERVE = 3,
};

void looks_begin_thread(struct watched *process, struct watched_thread *thread, bool is_old)
{
    presence_init(&thread->presence, process->proc_fd, thread->tid, thread->slot < THREADS_WITH_KEPT_FILES);
    presence_read_clock(&thread->presence, &thread->first);
    thread->last = thread->first;
    thread->since_ns = thread->looked_at_ns = thread->still_since_ns = clock_now_ns();
    thread->is_new = true;
    thread->active_at_ns = !is_old || presence_find_place(&thread->presence).can_run ? thread->since_ns : 0;
    cpu_samples_begin_thread(process->watch, thread);
    thread->pthread = pthread_of(thread->tid);
    struct wire_thread start = {.time_ns = thread->since_ns,
                                .cpu_ns = is_old ? thread->first.cpu_ns : 0,
                                .run_delay_ns = thread->first.delay_ns,
                                .tid = thread->tid};
    feed_send(&process->feed, WIRE_THREAD_START, &start, sizeof start);
}

static void count_gil(const struct watched *process, struct watched_thread *thread, int64_t time_ns)
{
    thread->gil.held += (uint64_t)time_ns;
    thread->gil.others_waited += (uint64_t)(time_ns * MAX(process->gil_waiters - thread->waits_for_gil, 0));
}

// For a thread that holds the GIL while it waits. Its running totals of GIL time are sent with the wait.
static void count_gil_in_wait(const struct watched *process, struct watched_thread *thread, int64_t time_ns)
{
    if (!thread->wait.holds_gil)
        return;
    count_gil(process, thread, time_ns);
    thread->wait.sample.gil = thread->gil;
    thread->wait.sample.flags |= WIRE_HOLDS_GIL;
}

// Writes the thread's open wait, or that it has none, to its slot in the memory shared with the recorder.
static void publish_wait(struct watched *process, const struct watched_thread *thread)
{
    struct wire_wait_slot *slot = feed_slot(&process->feed, thread->slot);
    if (!slot)
        return;
    const struct arch_registers *registers = &thread->wait.sample.registers;
    slot->since_ticks = 0;
    if (!thread->has_wait)
        return;
    slot->target = thread->wait.wait.target;
    slot->tid = thread->tid;
    slot->pthread = thread->pthread;
    slot->greenlets = thread->greenlets;
    slot->stack_low = registers->value[ARCH_SP];
    slot->stack_high = capture_stack_top(process, thread, slot->stack_low);
    slot->registers = *registers;
    slot->since_ticks = (uint64_t)thread->wait_since_ns;
}

// The thread's sleep time that no wait has been given yet, by the scheduler's clocks as they were last read.
static int64_t unclaimed_sleep_ns(const struct watched_thread *thread, int64_t now_ns)
{
    int64_t awake_ns =
        thread->last.cpu_ns - thread->first.cpu_ns + thread->last.delay_ns - thread->first.delay_ns;
    return now_ns - thread->since_ns - awake_ns - thread->waited_ns;
}

// A new wait stands for the time since its likely beginning, with a small part of what earlier ones were off
// by.
static int64_t weigh_new_wait(const struct watched *process, const struct watched_thread *thread,
                              int64_t now_ns)
{
    int64_t interval_ns = (int64_t)process->watch->setting->interval_ns;
    int64_t likely_ns = now_ns - thread->still_since_ns;
    int64_t error_ns = unclaimed_sleep_ns(thread, now_ns) - likely_ns;
    int64_t beyond_reserve_ns = error_ns - MIN(MAX(error_ns, 0), INTERVALS_IN_RESERVE * interval_ns);
    return likely_ns + MIN(beyond_reserve_ns / WAITS_TO_CORRECT_AN_ERROR, 2 * process->watch->round_ns);
}

// The wait ended at some time between the last look and this one. Its `duration_ns` is its length on the
// timeline, and its `waited_ns` is its corrected weight in totals.
static void end_wait(struct watched *process, struct watched_thread *thread, int64_t now_ns,
                     bool is_still_open)
{
    thread->is_asleep = false;
    if (!thread->has_wait)
        return;
    struct capture *capture = &thread->wait;
    int64_t end_ns = is_still_open ? now_ns : (thread->looked_at_ns + now_ns) / 2;
    capture->sample.time_ns = end_ns;
    capture->wait.duration_ns = end_ns - thread->wait_since_ns;
    capture->wait.waited_ns =
        MIN(capture->wait.waited_ns + end_ns - thread->wait_seen_ns, unclaimed_sleep_ns(thread, now_ns));
    capture->wait.is_still_open = is_still_open;
    capture->wait.has_timed_out = !is_still_open && thread->wait_deadline_ns <= clock_now_ns();
    thread->has_wait = false;
    publish_wait(process, thread);
    if (capture->wait.waited_ns > 0) {
        thread->waited_ns += capture->wait.waited_ns;
        capture_send(process, WIRE_WAIT, NULL, capture);
    }
}

// pthread_join sleeps on a word in the other thread's pthread descriptor.
static bool is_in_descriptor(const struct watched *process, uint64_t address)
{
    vec_each (other, &process->threads)
        if ((*other)->pthread && address - (*other)->pthread < DESCRIPTOR_SIZE)
            return true;
    return false;
}

static void describe_call(struct watched *process, const struct task_call *call, struct wire_wait_slot *out)
{
    task_state_describe(call, out);
    struct wire_target *target = &out->target;
    if (target->object == WIRE_ON_FUTEX && process->has_python) {
        remote_memory_begin(&process->watch->remote, process->reading_tid, NULL);
        if (cpython_is_gil_address(&process->runtime, &process->watch->remote.memory, target->address))
            target->object = WIRE_ON_GIL;
    }
    if (target->object == WIRE_ON_FUTEX && is_in_descriptor(process, target->address))
        target->object = WIRE_ON_THREAD;
    if (target->object == WIRE_ON_CHILD && (process->is_in_namespace || (int32_t)target->address <= 0))
        target->address = 0;
}

static void send_dump_entry(struct watched *process, struct watched_thread *thread,
                            enum wire_activity activity, const struct capture *capture)
{
    capture_send(process, WIRE_DUMP_ENTRY,
                 &(struct wire_dump_entry){.activity = activity, .holds_gil = capture->holds_gil}, capture);
    thread->is_asleep = true;
}

// Fails if the thread has run meanwhile.
static bool begin_wait(struct watched *process, struct watched_thread *thread,
                       const struct wire_wait_slot *call)
{
    struct capture *capture = &thread->wait;
    struct task_clock after;
    capture->wait.target = call->target;
    capture_python(process, thread, capture);
    capture_native(process, thread, &call->registers, capture);
    blocked_stacks_name_target(process->proc_fd, thread->tid, &capture->wait);
    if (!presence_read_clock(&thread->presence, &after) || after.runs != thread->last.runs ||
        after.cpu_ns != thread->last.cpu_ns)
        return false;
    capture_find_name(process, thread, capture);
    if (process->watch->is_dump) {
        char state = proc_state(proc_read(process->proc_fd, "task/%d/stat", thread->tid).text);
        send_dump_entry(process, thread, state == 'T' || state == 't' ? WIRE_STOPPED : WIRE_WAITING, capture);
        return true;
    }
    int64_t now_ns = capture->sample.time_ns;
    capture->wait.waited_ns = weigh_new_wait(process, thread, now_ns);
    thread->wait_seen_ns = now_ns;
    thread->wait_since_ns = thread->still_since_ns;
    thread->has_wait = true;
    count_gil_in_wait(process, thread, process->watch->round_ns);
    publish_wait(process, thread);
    return true;
}

void looks_pass_over(struct watched *process, struct watched_thread *thread, int64_t now_ns)
{
    if (thread->has_wait)
        count_gil_in_wait(process, thread, now_ns - thread->looked_at_ns);
    thread->looked_at_ns = now_ns;
}

// For `plait dump`: sends the stacks of a running thread, and tries again later if they were incomplete.
static void dump_running(struct watched *process, struct watched_thread *thread)
{
    if (!thread->has_held) {
        presence_update(&thread->presence);
        running_stacks_take(process, thread);
    }
    if (!thread->has_held || thread->awaits_native)
        return;
    thread->has_held = false;
    if (!thread->held.lacks_inner_frames || ++thread->dump_tries == TRIES_FOR_A_WHOLE_STACK)
        send_dump_entry(process, thread, WIRE_RUNNING, &thread->held);
}

static void look_at_running(struct watched *process, struct watched_thread *thread, int64_t now_ns)
{
    if (process->watch->is_dump) {
        dump_running(process, thread);
    } else if (process->feed.shared->is_paused) {
        cpu_samples_flush(process, thread);
        feed_send(&process->feed, WIRE_PAUSED_SAMPLE,
                  &(struct wire_paused_sample){now_ns, thread->last.cpu_ns, thread->tid},
                  sizeof(struct wire_paused_sample));
    } else if (process->watch->setting->records_waits) {
        // A thread keeps the GIL while it waits for a CPU, when it gets no samples. So GIL time is counted
        // here.
        capture_python(process, thread, &process->watch->capture);
        if (process->watch->capture.holds_gil)
            count_gil(process, thread, process->watch->round_ns);
    }
}

enum look looks_at_thread(struct watched *process, struct watched_thread *thread, bool may_copy_stacks)
{
    int64_t now_ns = clock_now_ns();
    struct task_clock clock;
    struct task_call call;
    bool is_there = presence_read_clock(&thread->presence, &clock);
    bool has_run = !clock.runs || clock.runs != thread->last.runs || clock.cpu_ns != thread->last.cpu_ns;
    // A thread that has been woken and waits for a CPU is no longer blocked by the GIL's holder.
    if (!has_run && thread->waits_for_gil)
        has_run = presence_find_place(&thread->presence).can_run;
    if (is_there && thread->is_asleep && (!has_run || process->watch->is_dump)) {
        looks_pass_over(process, thread, now_ns);
        return LOOK_NOTHING_NEW;
    }
    enum task_state state = is_there ? task_state_read(process->proc_fd, thread->tid, &call) : TASK_GONE;
    thread->last = is_there ? clock : thread->last;
    if (state == TASK_GONE) {
        looks_end_thread(process, thread, false);
        return LOOK_NOTHING_NEW;
    }
    end_wait(process, thread, now_ns, false);
    thread->still_since_ns = has_run ? (thread->looked_at_ns + now_ns) / 2 : thread->still_since_ns;
    thread->looked_at_ns = now_ns;
    thread->active_at_ns = has_run ? now_ns : thread->active_at_ns;
    thread->is_new = thread->waits_for_gil = false;
    if (state == TASK_RUNNING) {
        look_at_running(process, thread, now_ns);
        return LOOK_NOTHING_NEW;
    }
    if (!process->watch->setting->records_waits) {
        thread->is_asleep = true;
        return LOOK_NOTHING_NEW;
    }
    struct wire_wait_slot slot;
    describe_call(process, &call, &slot);
    thread->waits_for_gil = slot.target.object == WIRE_ON_GIL;
    if (!may_copy_stacks)
        return LOOK_PUT_OFF;
    thread->wait_deadline_ns = task_state_deadline_ns(thread->tid, &call);
    thread->is_asleep = begin_wait(process, thread, &slot);
    return LOOK_NEW_WAIT;
}

void looks_end_thread(struct watched *process, struct watched_thread *thread, bool lives_on)
{
    int64_t now_ns = clock_now_ns();
    struct task_clock clock;
    if (!presence_read_clock(&thread->presence, &clock))
        clock = thread->presence.clock.runs > thread->last.runs ? thread->presence.clock : thread->last;
    end_wait(process, thread, now_ns, lives_on && clock.runs == thread->last.runs);
    thread->last.cpu_ns = MAX(clock.cpu_ns, thread->presence.clock.cpu_ns);
    if (!process->watch->is_dump)
        cpu_samples_flush(process, thread);
    running_stacks_finish(process, thread);
    struct wire_thread end = {.time_ns = now_ns,
                              .cpu_ns = thread->last.cpu_ns,
                              .run_delay_ns = process->watch->setting->records_waits ? clock.delay_ns : 0,
                              .gil = thread->gil,
                              .tid = thread->tid};
    feed_send(&process->feed, WIRE_THREAD_END, &end, sizeof end);
    thread->is_gone = true;
    thread->waits_for_gil = false;
    if (process->reading_tid == thread->tid)
        vec_each (other, &process->threads)
            process->reading_tid = (*other)->is_gone ? process->reading_tid : (*other)->tid;
}

void looks_free_thread(struct watched_thread *thread)
{
    presence_fini(&thread->presence);
    probe_close(&thread->probe);
    vec_fini(&thread->held.stacks);
    vec_fini(&thread->likely_pages);
    vec_fini(&thread->wait.stacks);
    free(thread);
}
