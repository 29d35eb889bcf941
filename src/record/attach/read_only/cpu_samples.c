#include "record/attach/read_only/cpu_samples.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "record/attach/read_only/capture.h"
#include "record/attach/read_only/running_stacks.h"

// The scheduler stamps one thread's leaving a CPU and the watcher's arriving there with the same time, but a
// tick can advance the watcher's stamp before it is read.
#define SAME_SWITCH_NS (25 * MICROSECOND)
#define DIRECT_SWITCH_NS MICROSECOND
#define LONGEST_HOLD_NS (250 * MILLISECOND)
#define UNUSED_PROBE_NS (2 * SECOND)

// If the watcher took a thread's CPU as it woke, that thread was on the CPU at the look's instant. It may be
// asleep by now: many kernels let a system call run on until it blocks.
// `presence` is what the scheduler says of the thread, and `arrival` is when and where the watcher woke.
static bool was_displaced(const struct arrival *arrival, const struct presence *presence)
{
    int64_t apart_ns = arrival->time_ns - presence->left_cpu_ns;
    if (!presence->left_cpu_ns || apart_ns < 0 || apart_ns > SAME_SWITCH_NS)
        return false;
    // The very same stamp is no accident, even if the thread has been moved to another CPU since.
    if (apart_ns == 0)
        return true;
    struct presence_place place = presence_find_place(presence);
    return place.cpu == arrival->cpu && (place.can_run || apart_ns <= DIRECT_SWITCH_NS);
}

// A random first interval gives a short thread the chance that its length deserves.
void cpu_samples_begin_thread(const struct watch *watch, struct watched_thread *thread)
{
    uint64_t dice = hash_mix((uint64_t)clock_now_ns());
    thread->until_due_ns = 1 + (int64_t)(dice % MAX(watch->setting->interval_ns, 1));
}

static void send_sample(struct watched *process, struct watched_thread *thread)
{
    struct watch *watch = process->watch;
    struct capture *capture = &thread->held;
    capture->sample.weight_ns = thread->due_ns;
    // This is the thread's CPU clock, by the later of two readings.
    capture->sample.accounted_ns = MAX(thread->presence.clock.cpu_ns, thread->last.cpu_ns);
    if (capture->holds_gil && watch->setting->records_waits) {
        capture->sample.gil = thread->gil;
        capture->sample.flags |= WIRE_HOLDS_GIL;
    }
    capture_send(process, WIRE_SAMPLE, NULL, capture);
    // The result has a warning if many samples lack frames.
    shortfalls_count_sample(&watch->shortfalls, capture->sample.flags & WIRE_IN_KERNEL,
                            capture->lacks_inner_frames);
    thread->due_ns = 0;
    thread->has_held = false;
}

void cpu_samples_collect(struct watched *process, struct watched_thread *thread)
{
    running_stacks_collect(process, thread);
    if (thread->has_held && !thread->awaits_native)
        send_sample(process, thread);
}

void cpu_samples_flush(struct watched *process, struct watched_thread *thread)
{
    running_stacks_finish(process, thread);
    if (thread->has_held)
        send_sample(process, thread);
}

// The weight of the sample that this hit makes, or 0.
static int64_t weight_that_falls_due(struct watched_thread *thread, int64_t hit_ns, int64_t interval_ns)
{
    if (hit_ns >= interval_ns)
        return hit_ns;
    thread->until_due_ns -= hit_ns;
    if (thread->until_due_ns > 0)
        return 0;
    thread->until_due_ns += interval_ns;
    return interval_ns;
}

void cpu_samples_look(struct watched *process, struct watched_thread *thread, int64_t spacing_ns)
{
    const struct watch *watch = process->watch;
    if (!presence_update(&thread->presence))
        return;
    // `first` has the scheduler's counts from when the thread was first seen.
    if (thread->presence.is_on_cpu || thread->presence.clock.runs != thread->first.runs)
        thread->active_at_ns = clock_now_ns();
    // A thread that the watcher has just displaced from its CPU was running, and so is a hit. That does not
    // hold if the watcher came late: it then got the CPU at a moment of the thread's choosing, not a random
    // one.
    bool is_hit = thread->presence.is_on_cpu || presence_was_on_cpu_at_glance(&thread->presence) ||
                  (!watch->arrival.is_late && was_displaced(&watch->arrival, &thread->presence));
    if (!is_hit)
        return;
    int64_t weight_ns = weight_that_falls_due(thread, spacing_ns, (int64_t)watch->setting->interval_ns);
    if (weight_ns)
        cpu_samples_flush(process, thread);
    // The weight stays due if the last try found a Python frame half linked, and so took no sample.
    thread->due_ns += weight_ns;
    if (thread->due_ns && !thread->has_held) {
        watched_seek_python(process);
        running_stacks_take(process, thread);
        cpu_samples_collect(process, thread);
    }
}

void cpu_samples_tend(struct watched *process, struct watched_thread *thread, int64_t now_ns)
{
    int64_t age_ns = now_ns - thread->held.sample.time_ns;
    if (age_ns > LONGEST_HOLD_NS)
        cpu_samples_flush(process, thread);
    if (age_ns > UNUSED_PROBE_NS)
        probe_close(&thread->probe);
}
