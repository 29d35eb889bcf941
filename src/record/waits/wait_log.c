#include "record/waits/wait_log.h"

#include "record/cpu/cpu_source.h"
#include "record/pools/parallel.h"
#include "record/waits/futex_users.h"
#include "record/waits/objects.h"
#include "record/waits/wait_source.h"

static bool parse(struct process *process, const struct ring_record *record, struct wire_wait *wait,
                  struct sample_stack *stack)
{
    static const char *const markers[WAIT_KIND_COUNT] = MARKERS_OF_WAITS;
    if (!ring_record_copy(record, wait, sizeof *wait) || wait->target.object >= WIRE_OBJECT_COUNT)
        return false;
    wait->name[sizeof wait->name - 1] = '\0';
    bool sound = sample_stack_read(
        process, (const char *)record->payload + sizeof *wait, record->size - sizeof *wait, false,
        record->kind == WIRE_WAIT ? markers[objects_kind(wait->target.object)] : NULL, stack);
    if (sound && (process->hello.is_read_only || process->hello.is_injected) &&
        wait->target.object == WIRE_ON_FUTEX)
        wait->target.object = futex_users_find(process);
    return sound;
}

static struct shared_wait describe(struct process *process, const struct wire_wait *wait,
                                   const struct sample_stack *stack)
{
    bool is_written = process->recording->options->records_waits;
    return (struct shared_wait){
        .target = wait->target,
        .event = {
            .event = {.thread = stack->thread, .stack = stack->id, .context = stack->context},
            .kind = objects_kind(wait->target.object),
            .object = is_written ? objects_find(process, wait, stack) : 0,
            .count = MIN(MAX(wait->count, 0), INT32_MAX),
            .is_for_clients = is_written && servers_awaits_clients(process, wait, stack->id),
        }};
}

bool wait_log_describe(struct process *process, const struct ring_record *record, struct shared_wait *out)
{
    struct wire_wait wait;
    struct sample_stack stack;
    bool sound = parse(process, record, &wait, &stack);
    if (sound)
        *out = describe(process, &wait, &stack);
    return sound;
}

void wait_log_put(struct process *process, const struct shared_wait *wait)
{
    struct recording *recording = process->recording;
    if (!recording->options->records_waits)
        return;
    struct wire_target target = wait->target;
    if (target.object == WIRE_ON_CHILD && !process->threads.shares_our_pids)
        target.address = 0;
    struct wait_event event = wait->event;
    event.is_supervisors = servers_is_supervisor(process);
    releases_put_wait(&waits_of_recording(recording)->releases, &recording->gate, process->id, target,
                      &event);
}

static bool take_wait_or_release(struct process *process, const struct ring_record *record)
{
    struct recording *recording = process->recording;
    struct wire_wait sent;
    struct sample_stack stack;
    if (!parse(process, record, &sent, &stack))
        return false;
    int64_t end_ns = recording_time(recording, stack.sample.time_ns);
    if (record->kind == WIRE_RELEASE && sent.target.object == WIRE_ON_THREAD) {
        parallel_see_thread_start(process, &stack);
        return true;
    }
    if (record->kind == WIRE_RELEASE) {
        releases_add(&waits_of_recording(recording)->releases, process->id, sent.target,
                     (struct release){end_ns, stack.thread, stack.id});
        parallel_see_release(process, sent.target, &stack);
        return true;
    }
    struct shared_wait wait = describe(process, &sent, &stack);
    struct event *event = &wait.event.event;
    wait.event.ending = sent.is_still_open     ? WAIT_STILL_OPEN
                        : sent.was_interrupted ? WAIT_INTERRUPTED
                                               : WAIT_ENDED;
    // `duration_ns` is the wait's length. `waited_ns` is its time off the CPU, with that of any unreported
    // waits that it stands for.
    event->duration_ns = MIN(recording_round(sent.duration_ns), end_ns);
    event->time_ns = end_ns - event->duration_ns;
    event->value = MIN(recording_round(sent.waited_ns + MICROSECOND / 2), INT64_C(1) << 55);
    if (sent.spun_ns > 0 && sent.waited_ns > 0)
        wait.event.spinning = part_of(WAIT_PARTS, MIN(sent.spun_ns, sent.waited_ns), sent.waited_ns);
    struct thread *thread = thread_set_find(&process->threads, stack.sample.tid, end_ns);
    // A thread pool worker's wait is held until it can be put under the code that gave it the work.
    if (!parallel_take_wait(process, thread, &sent, &wait))
        wait_log_put(process, &wait);
    if (!sent.is_still_open && !process->hello.is_read_only)
        tick_phases_add_wake(&cpu_of_thread(thread)->phases, end_ns, recording->tick_ns);
    if (stack.sample.flags & WIRE_HOLDS_GIL)
        thread_sums_add_gil_wait(recording, &waits_of_thread(thread)->sums, stack.sample.gil, event);
    return true;
}

void wait_log_put_unpolled(struct process *process, pid_t tid, uint64_t from_ticks, int64_t to_ns)
{
    struct recording *recording = process->recording;
    const struct thread *thread = thread_set_running(&process->threads, tid);
    int64_t from_ns = recording_round(tick_clock_time(&recording->clock, from_ticks));
    int64_t length_ns = recording_round(to_ns) - from_ns;
    if (thread && from_ticks && length_ns > 0 && recording->options->records_waits)
        gate_put_event(
            &recording->gate, EVENT_UNPOLLED,
            &(struct event){
                .time_ns = from_ns, .duration_ns = length_ns, .thread = thread->id, .value = length_ns});
}

bool wait_log_take(struct process *process, const struct ring_record *record)
{
    struct wire_socket_pair pair;
    struct wire_unpolled gap;
    uint64_t lock;
    if (record->kind == WIRE_SOCKET_PAIR && ring_record_copy(record, &pair, sizeof pair))
        releases_add_socket_pair(&waits_of_recording(process->recording)->releases, &pair);
    else if (record->kind == WIRE_RELEASE && record->size == sizeof lock &&
             ring_record_copy(record, &lock, sizeof lock))
        lock_lives_end(&waits_of_recording(process->recording)->releases.lives, process->id, lock);
    else if (record->kind == WIRE_UNPOLLED && ring_record_copy(record, &gap, sizeof gap))
        wait_log_put_unpolled(process, gap.tid, gap.from_ticks,
                              tick_clock_time(&process->recording->clock, gap.to_ticks));
    else
        return record->kind <= WIRE_RELEASE && take_wait_or_release(process, record);
    return true;
}
