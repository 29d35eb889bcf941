#include "attach/looks.h"

#include <errno.h>
#include <fcntl.h>

#include "attach/capture.h"
#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "base/proc.h"
#include "cpython/gil_place.h"
#include "cpython/thread_name.h"
#include "waits/snapshot.h"
#include "wire/pthread_of.h"

enum { MOST_DEFERRALS = 4, NAME_TRIES = 3, REFUSALS_TO_MENTION = 10, DESCRIPTOR_SIZE = 1024 };

// Without the scheduler's statistics, ticks have to do.
static bool read_clock(const struct watched *process, const struct watched_thread *thread,
                       struct task_clock *out)
{
    struct proc_text file;
    if (thread->clock_fd >= 0) {
        ssize_t size = pread(thread->clock_fd, file.text, sizeof file.text - 1, 0);
        file.text[MAX(size, 0)] = '\0';
    } else {
        file = proc_read(process->proc_fd, "task/%d/schedstat", thread->halt.tid);
    }
    *out = task_state_parse_clock(file.text);
    if (out->runs)
        return true;
    file = proc_read(process->proc_fd, "task/%d/stat", thread->halt.tid);
    out->cpu_ns = proc_time_ns(file.text, PROC_USER_TICKS);
    return *file.text;
}

void looks_begin_thread(struct watched *process, struct watched_thread *thread, bool is_old)
{
    SCOPED(drop_memory) char *file = alloc_printf("task/%d/schedstat", thread->halt.tid);
    enum { DESCRIPTORS_TO_KEEP = 512 };
    thread->clock_fd =
        thread->slot < DESCRIPTORS_TO_KEEP ? openat(process->proc_fd, file, O_RDONLY | O_CLOEXEC) : -1;
    read_clock(process, thread, &thread->first);
    thread->last = thread->first;
    thread->since_ns = thread->looked_at_ns = thread->still_since_ns = clock_now_ns();
    thread->sampled_ns = is_old ? thread->first.cpu_ns : 0;
    thread->pthread = pthread_of(thread->halt.tid);
    struct wire_thread start = {.time_ns = thread->since_ns,
                                .cpu_ns = thread->sampled_ns,
                                .run_delay_ns = thread->first.delay_ns,
                                .tid = thread->halt.tid};
    feed_send(&process->feed, WIRE_THREAD_START, &start, sizeof start);
}

// A Thread has its name once it runs Python code.
static void find_name(struct watched *process, struct watched_thread *thread, const struct capture *capture)
{
    if (!capture->sample.python_count || thread->name_tries >= NAME_TRIES)
        return;
    struct wire_thread named = {.tid = thread->halt.tid};
    remote_memory_begin(&process->watch->remote, thread->halt.tid, NULL);
    bool found = cpython_thread_name(&process->runtime, &process->watch->remote.memory, thread->pthread,
                                     named.name, sizeof named.name);
    thread->name_tries = found ? NAME_TRIES : thread->name_tries + 1;
    if (found)
        feed_send(&process->feed, WIRE_THREAD_NAME, &named, sizeof named);
}

static void count_gil(const struct watched *process, struct watched_thread *thread, struct capture *capture,
                      int64_t time_ns)
{
    if (!capture->holds_gil || !process->watch->setting->records_waits)
        return;
    thread->gil.held += (uint64_t)time_ns;
    thread->gil.others_waited += (uint64_t)(time_ns * MAX(process->gil_waiters - thread->waits_for_gil, 0));
    capture->sample.gil = thread->gil;
    capture->sample.flags |= WIRE_HOLDS_GIL;
}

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
    slot->tid = thread->halt.tid;
    slot->pthread = thread->pthread;
    slot->stack_low = registers->value[ARCH_SP];
    slot->stack_high = capture_stack_top(process, thread, slot->stack_low);
    slot->registers = *registers;
    slot->since_ticks = (uint64_t)thread->wait_since_ns;
}

// It ended at some time between the last look and this one.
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
    capture->wait.waited_ns += end_ns - thread->wait_seen_ns;
    capture->wait.is_still_open = is_still_open;
    thread->has_wait = false;
    publish_wait(process, thread);
    if (capture->wait.waited_ns > 0) {
        thread->waited_ns += capture->wait.waited_ns;
        capture_send(process, WIRE_WAIT, NULL, capture);
    }
}

// pthread_join sleeps on a word in the other thread's descriptor.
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

static void send_glimpse(struct watched *process, struct watched_thread *thread, enum wire_activity activity,
                         const struct capture *capture)
{
    capture_send(process, WIRE_GLIMPSE, &(struct wire_glimpse){activity, capture->holds_gil, 0, 0, ""},
                 capture);
    thread->is_asleep = true;
}

// Fails if the thread has run meanwhile.
static bool begin_wait(struct watched *process, struct watched_thread *thread,
                       const struct wire_wait_slot *call)
{
    struct capture *capture = &thread->wait;
    struct task_clock after;
    capture->wait.target = call->target;
    capture_stacks(process, thread, &call->registers, capture);
    snapshot_name_target(process->proc_fd, thread->halt.tid, &capture->wait);
    if (!read_clock(process, thread, &after) || after.runs != thread->last.runs ||
        after.cpu_ns != thread->last.cpu_ns)
        return false;
    find_name(process, thread, capture);
    if (process->watch->is_glimpse) {
        char state = proc_state(proc_read(process->proc_fd, "task/%d/stat", thread->halt.tid).text);
        send_glimpse(process, thread, state == 'T' || state == 't' ? WIRE_STOPPED : WIRE_WAITING, capture);
        return true;
    }
    int64_t now_ns = capture->sample.time_ns;
    int64_t slept_ns = now_ns - thread->since_ns - (after.cpu_ns - thread->first.cpu_ns) -
                       (after.delay_ns - thread->first.delay_ns);
    capture->wait.waited_ns = slept_ns - thread->waited_ns;
    thread->wait_seen_ns = now_ns;
    thread->wait_since_ns = MAX(thread->still_since_ns, now_ns - MAX(capture->wait.waited_ns, 0));
    thread->has_wait = true;
    count_gil(process, thread, capture, process->watch->round_ns);
    publish_wait(process, thread);
    return true;
}

void looks_pass_over(struct watched *process, struct watched_thread *thread, int64_t now_ns)
{
    if (thread->has_wait)
        count_gil(process, thread, &thread->wait, now_ns - thread->looked_at_ns);
    thread->looked_at_ns = now_ns;
}

// An exec that an ordinary user traces ignores setuid bits. Most execs come soon after a fork.
static bool may_lose_rights(const struct watched *process)
{
    return !process->watch->is_privileged && process->cpu_ns < 10 * MILLISECOND &&
           !process->watch->is_glimpse;
}

static enum look look_at_running(struct watched *process, struct watched_thread *thread, int64_t now_ns)
{
    if (process->feed.shared->idle) {
        struct wire_idle idle = {now_ns, thread->sampled_ns = thread->last.cpu_ns, thread->halt.tid};
        feed_send(&process->feed, WIRE_IDLE, &idle, sizeof idle);
        return LOOK_NOTHING_NEW;
    }
    thread->running_ns += process->watch->round_ns;
    if (thread->halt.stage != HALT_FREE || may_lose_rights(process))
        return LOOK_NOTHING_NEW;
    bool asked = halt_ask(&thread->halt);
    thread->refusals = !asked && errno == EPERM ? thread->refusals + 1 : 0;
    process->feed.shared->unstoppable_threads += thread->refusals == REFUSALS_TO_MENTION;
    return asked ? LOOK_ASKED_TO_STOP : LOOK_NOTHING_NEW;
}

enum look looks_at_thread(struct watched *process, struct watched_thread *thread, bool may_copy)
{
    int64_t now_ns = clock_now_ns();
    struct task_clock clock;
    struct task_call call;
    bool is_there = read_clock(process, thread, &clock);
    bool has_run = !clock.runs || clock.runs != thread->last.runs || clock.cpu_ns != thread->last.cpu_ns;
    if (is_there && thread->is_asleep && (!has_run || process->watch->is_glimpse)) {
        looks_pass_over(process, thread, now_ns);
        return LOOK_NOTHING_NEW;
    }
    enum task_state state = is_there ? task_state_read(process->proc_fd, thread->halt.tid, &call) : TASK_GONE;
    thread->last = is_there ? clock : thread->last;
    if (state == TASK_GONE) {
        looks_end_thread(process, thread, false);
        return LOOK_NOTHING_NEW;
    }
    end_wait(process, thread, now_ns, false);
    thread->still_since_ns = has_run ? (thread->looked_at_ns + now_ns) / 2 : thread->still_since_ns;
    thread->looked_at_ns = now_ns;
    thread->waits_for_gil = false;
    if (state == TASK_RUNNING)
        return look_at_running(process, thread, now_ns);
    if (thread->halt.stage == HALT_ASKED && !process->watch->is_glimpse &&
        proc_state(proc_read(process->proc_fd, "task/%d/stat", thread->halt.tid).text) == 't')
        return LOOK_ASKED_TO_STOP; // and it has
    thread->running_ns = 0;
    if (!process->watch->setting->records_waits) {
        thread->is_asleep = true;
        return LOOK_NOTHING_NEW;
    }
    struct wire_wait_slot slot;
    describe_call(process, &call, &slot);
    thread->waits_for_gil = slot.target.object == WIRE_ON_GIL;
    if (!may_copy)
        return LOOK_PUT_OFF;
    thread->is_asleep = begin_wait(process, thread, &slot);
    return LOOK_NEW_WAIT;
}

// Since this was last asked. The kernel counts our stops as sleeps.
static bool has_slept(const struct watched *process, struct watched_thread *thread)
{
    SCOPED(drop_vec) buffer status = {0};
    SCOPED(drop_memory) char *file = alloc_printf("task/%d/status", thread->halt.tid);
    uint64_t before = thread->sleeps;
    proc_read_whole(process->proc_fd, file, &status);
    thread->sleeps =
        strtoull(proc_status_field(status.at, "voluntary_ctxt_switches"), NULL, 10) - thread->halt.stops;
    return thread->sleeps != before;
}

// One that was waiting for a CPU after a sleep is not where its CPU time went.
static bool has_just_woken(const struct watched *process, struct watched_thread *thread,
                           const struct task_clock *clock)
{
    long number = machine_system_call(thread->halt.tid, &thread->halt.machine);
    if (number < 0 || clock->runs == thread->last.runs)
        return false;
    struct wire_wait_slot slot;
    task_state_describe(&(struct task_call){.number = (uint64_t)number}, &slot);
    return slot.target.object != WIRE_ON_KERNEL && slot.target.object != WIRE_ON_PATH &&
           has_slept(process, thread);
}

void looks_at_held_thread(struct watched *process, struct watched_thread *thread)
{
    struct capture *capture = &process->watch->capture;
    struct arch_registers registers = machine_registers(&thread->halt.machine);
    struct task_clock clock;
    bool is_glimpse = process->watch->is_glimpse;
    bool counts = !thread->is_gone && !thread->is_asleep && read_clock(process, thread, &clock) &&
                  (is_glimpse || !has_just_woken(process, thread, &clock));
    if (counts)
        capture_stacks(process, thread, &registers, capture);
    halt_release(&thread->halt);
    if (!counts) {
        thread->running_ns = 0;
        return;
    }
    // A frame is half linked for a few instructions only. Many times in a row it is no accident.
    thread->deferrals = capture->sample.flags & WIRE_PYTHON_TORN ? thread->deferrals + 1 : 0;
    if (thread->deferrals && thread->deferrals <= MOST_DEFERRALS)
        return;
    find_name(process, thread, capture);
    if (is_glimpse) {
        send_glimpse(process, thread, WIRE_RUNNING, capture);
        return;
    }
    count_gil(process, thread, capture, thread->running_ns);
    thread->running_ns = 0;
    capture->sample.weight_ns = clock.cpu_ns - thread->sampled_ns;
    if (capture->sample.weight_ns >= MICROSECOND) {
        capture->sample.accounted_ns = thread->sampled_ns = clock.cpu_ns;
        capture_send(process, WIRE_SAMPLE, NULL, capture);
    }
}

void looks_end_thread(struct watched *process, struct watched_thread *thread, bool lives_on)
{
    int64_t now_ns = clock_now_ns();
    struct task_clock clock = thread->last;
    if (!read_clock(process, thread, &clock))
        clock = thread->last;
    end_wait(process, thread, now_ns, lives_on && clock.runs == thread->last.runs);
    thread->last.cpu_ns = MAX(clock.cpu_ns, thread->sampled_ns);
    struct wire_thread end = {.time_ns = now_ns,
                              .cpu_ns = thread->last.cpu_ns,
                              .run_delay_ns = process->watch->setting->records_waits ? clock.delay_ns : 0,
                              .gil = thread->gil,
                              .tid = thread->halt.tid};
    feed_send(&process->feed, WIRE_THREAD_END, &end, sizeof end);
    thread->is_gone = true;
    thread->waits_for_gil = false;
    if (process->reading_tid == thread->halt.tid)
        vec_each (other, &process->threads)
            process->reading_tid = (*other)->is_gone ? process->reading_tid : (*other)->halt.tid;
}

void looks_free_thread(struct watched_thread *thread)
{
    drop_fd(&thread->clock_fd);
    vec_fini(&thread->likely_pages);
    vec_fini(&thread->wait.stacks);
    free(thread);
}
