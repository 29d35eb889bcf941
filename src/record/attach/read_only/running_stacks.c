#include "record/attach/read_only/running_stacks.h"

#include <errno.h>
#include <sched.h>

#include "common/base/numbers.h"
#include "record/attach/read_only/capture.h"

// A probe of user mode skips its turn if the thread is in the kernel. Only its first turn is a fair sample: a
// later one would give the time of a short system call to the code that follows it.
#define FIRES_WITHIN_NS (2 * PROBE_PERIOD_NS)
// The thread's clock goes on while the kernel copies its stack and switches it out.
#define SAME_INSTANT_NS (60 * MICROSECOND)
enum { MOST_DEFERRALS = 4, READINGS_IN_MOTION = 3 };

static bool has_stood_still(const struct watched_thread *thread)
{
    const struct presence *presence = &thread->presence;
    struct task_clock now;
    return !presence->is_on_cpu && presence_read_clock(presence, &now) && now.runs == presence->clock.runs;
}

// Puts the Python stack of this moment in place of the held one, if the thread is waiting for its CPU.
static bool read_python_again(struct watched *process, struct watched_thread *thread)
{
    struct capture *fresh = &process->watch->capture;
    presence_update(&thread->presence);
    if (thread->presence.is_on_cpu || !presence_find_place(&thread->presence).can_run)
        return false;
    capture_python(process, thread, fresh);
    if (!has_stood_still(thread) || fresh->sample.flags & WIRE_PYTHON_TORN)
        return false;
    struct capture spare = thread->held;
    thread->held = *fresh;
    *fresh = spare;
    return true;
}

// Frames that are read while their thread runs may never have been on its stack together. Those that several
// readings agree on were.
static void read_python(struct watched *process, struct watched_thread *thread)
{
    capture_python(process, thread, &thread->held);
    if (has_stood_still(thread))
        return;
    for (int reading = 1; reading < READINGS_IN_MOTION; reading++) {
        capture_python(process, thread, &process->watch->capture);
        capture_keep_common_frames(&thread->held, &process->watch->capture);
    }
}

static void stop_awaiting(struct watched_thread *thread)
{
    probe_stop(&thread->probe);
    thread->awaits_native = false;
}

void running_stacks_collect(struct watched *process, struct watched_thread *thread)
{
    if (!thread->awaits_native)
        return;
    struct watch *watch = process->watch;
    struct probe_sample *native = &watch->native;
    bool is_user_mode_only = watch->reach == PROBE_USER_MODE;
    int64_t run_ns = probe_run_ns(&thread->probe);
    bool has_fired = probe_take(&thread->probe, native);
    if (is_user_mode_only && (has_fired ? native->after_ns : run_ns) > FIRES_WITHIN_NS) {
        thread->held.sample.flags |= WIRE_IN_KERNEL;
        stop_awaiting(thread);
    } else if (has_fired) {
        if (!is_user_mode_only && run_ns - native->after_ns < SAME_INSTANT_NS)
            read_python_again(process, thread);
        capture_native_from_probe(process, thread, native, &thread->held);
        stop_awaiting(thread);
    } else {
        // A probe that may not fire keeps interrupting a thread that is in the kernel, so it is soon checked.
        int64_t now_ns = clock_now_ns(), waited_ns = now_ns - thread->held.sample.time_ns;
        thread->collect_at_ns = is_user_mode_only ? now_ns + MAX(waited_ns / 2, FIRES_WITHIN_NS) : INT64_MAX;
    }
}

void running_stacks_finish(struct watched *process, struct watched_thread *thread)
{
    running_stacks_collect(process, thread);
    if (thread->awaits_native)
        stop_awaiting(thread);
}

// An ordinary user may lock only so much memory for the ring buffers of perf events.
static void close_idle_probes(struct watched *process)
{
    vec_each (other, &process->threads)
        if (!(*other)->awaits_native)
            probe_close(&(*other)->probe);
}

static bool open_probe(struct watched *process, struct watched_thread *thread)
{
    struct watch *watch = process->watch;
    if (thread->probe.ring)
        return true;
    if (watch->reach == PROBE_NOWHERE) {
        shortfalls_note_no_probe(&watch->shortfalls, watch->reach_failure);
        return false;
    }
    bool is_open = probe_open(&thread->probe, thread->tid, watch->reach);
    if (!is_open && errno != ESRCH) {
        close_idle_probes(process);
        is_open = probe_open(&thread->probe, thread->tid, watch->reach);
    }
    if (!is_open && errno != ESRCH)
        shortfalls_note_no_probe(&watch->shortfalls, errno);
    return is_open;
}

static void start_probe(struct watched_thread *thread)
{
    probe_start(&thread->probe);
    thread->awaits_native = true;
}

// The probe's own wake-up calls the preemptor, so the thread stands at the very instruction of its native
// stack.
static void take_at_probe(struct watched *process, struct watched_thread *thread, struct preemptor *preemptor)
{
    preemptor_call_upon(preemptor, thread->probe.fd);
    start_probe(thread);
    read_python(process, thread);
    preemptor_wait(preemptor);
    running_stacks_collect(process, thread);
    preemptor_release(preemptor);
}

// `preemptor` may be NULL.
static void take_before_probe(struct watched *process, struct watched_thread *thread,
                              struct preemptor *preemptor)
{
    if (preemptor)
        preemptor_call(preemptor);
    read_python(process, thread);
    if (preemptor && preemptor_wait(preemptor))
        read_python_again(process, thread);
    if (thread->probe.ring)
        start_probe(thread);
    if (preemptor)
        preemptor_release(preemptor);
    running_stacks_collect(process, thread);
}

// The kernel tells where a thread sleeps without any probe.
static bool take_asleep(struct watched *process, struct watched_thread *thread)
{
    struct task_call call;
    if (thread->presence.is_on_cpu || task_state_read(process->proc_fd, thread->tid, &call) != TASK_ASLEEP)
        return false;
    capture_python(process, thread, &thread->held);
    struct arch_registers registers = {.value = {[ARCH_SP] = call.sp, [ARCH_PC] = call.pc}};
    capture_native(process, thread, &registers, &thread->held);
    return has_stood_still(thread);
}

static void take_running(struct watched *process, struct watched_thread *thread)
{
    struct watch *watch = process->watch;
    bool has_probe = open_probe(process, thread);
    struct preemptor *preemptor = NULL;
    if (thread->presence.is_on_cpu) {
        int cpu = presence_find_place(&thread->presence).cpu;
        preemptor = cpu == sched_getcpu() ? NULL : preemptors_find(&watch->preemptors, cpu);
    }
    if (preemptor && has_probe && watch->reach == PROBE_BOTH_MODES)
        take_at_probe(process, thread, preemptor);
    else
        take_before_probe(process, thread, preemptor);
}

void running_stacks_take(struct watched *process, struct watched_thread *thread)
{
    if (!take_asleep(process, thread))
        take_running(process, thread);
    // A frame is half linked for a few instructions only. Many times in a row it is no accident.
    thread->deferrals = thread->held.sample.flags & WIRE_PYTHON_TORN ? thread->deferrals + 1 : 0;
    thread->has_held = !thread->deferrals || thread->deferrals > MOST_DEFERRALS;
    if (thread->has_held)
        capture_find_name(process, thread, &thread->held);
    else
        running_stacks_finish(process, thread);
}
