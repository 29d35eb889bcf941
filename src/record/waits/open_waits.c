#include "record/waits/open_waits.h"

#include "common/base/proc.h"
#include "common/base/units.h"
#include "record/cpu/cpu_source.h"
#include "record/pools/parallel.h"
#include "record/waits/blocked_stacks.h"
#include "record/waits/outer_tids.h"
#include "record/waits/task_state.h"
#include "record/waits/wait_log.h"
#include "record/waits/wait_source.h"

#define TIME_FOR_STACKS_NS (10 * MILLISECOND) // in one round
#define TIME_FOR_FIRST_LOOKS_NS (400 * MILLISECOND)
enum { LOOKS_IN_A_ROUND = 16, FRAMES_TO_A_WRAPPER = 6 };

static uint32_t slots_used(const struct process *process)
{
    return MIN(process->shared->slots_used, wire_slot_count(process->ring.capacity));
}

static struct open_wait *open_at(struct process *process, uint32_t index)
{
    return vec_slot(&waits_of_process(process)->open_waits.slots, index);
}

// The thread's id in plait's own pid namespace. 0 if the thread has ended.
static pid_t outer_tid(const struct process *process, pid_t tid)
{
    const struct thread *thread = thread_set_running(&process->threads, tid);
    return thread ? outer_tid_of(&process->threads, thread) : 0;
}

static uint64_t read_progress(const struct process *process, pid_t tid)
{
    return task_state_progress(process->proc_fd, outer_tid(process, tid));
}

static bool read_call(const struct process *process, struct wire_wait_slot *slot)
{
    return task_state_read_call(process->proc_fd, outer_tid(process, slot->tid), slot);
}

static bool take_stack(struct blocked_stacks *stacks, const struct wire_wait_slot *slot, uint64_t since_ticks,
                       const struct wire_wait_slot *shared, struct shared_wait *out)
{
    struct process *process = stacks->process;
    SCOPED(drop_vec) buffer record = {0};
    blocked_stacks_take(stacks, slot, &record);
    bool is_taken =
        shared->since_ticks == since_ticks && thread_set_running(&process->threads, slot->tid) &&
        wait_log_describe(
            process,
            &(struct ring_record){.payload = record.at, .size = (uint32_t)record.count, .kind = WIRE_WAIT},
            out);
    if (is_taken)
        out->lacks_stack = stacks->was_refused;
    return is_taken;
}

// NULL unless the slot's thread has been in one wrapper since `latest_ns` or before.
static struct open_wait *look_at_slot(struct blocked_stacks *stacks, uint32_t index, int64_t latest_ns)
{
    struct process *process = stacks->process;
    const struct wire_wait_slot *shared = wire_slot_at(&process->ring, index);
    struct open_wait *open = open_at(process, index);
    uint64_t since_ticks = shared->since_ticks;
    if (!since_ticks || open->since_ticks == since_ticks)
        return since_ticks ? open : NULL;
    int64_t since_ns = recording_round(tick_clock_time(&process->recording->clock, since_ticks));
    struct wire_wait_slot slot;
    memcpy(&slot, shared, sizeof slot);
    if (since_ns > latest_ns)
        return NULL;
    struct wire_wait_slot seen = slot;
    if (!slot.registers.value[ARCH_PC] && read_call(process, &seen))
        slot.registers = seen.registers;
    if (!take_stack(stacks, &slot, since_ticks, shared, &open->wait))
        return NULL;
    // A sample can still find the thread on its way to sleep.
    const struct thread *thread = thread_set_running(&process->threads, slot.tid);
    bool has_slept_since = thread->last_sampled_ns <= since_ns + MILLISECOND;
    open->cpu_ns = has_slept_since ? cpu_of_thread(thread)->ledger.clock_ns : NOT_ASLEEP;
    open->since_ticks = since_ticks;
    open->wait.event.event.time_ns = since_ns;
    parallel_see_open_wait(process, slot.tid, &open->wait);
    return open;
}

static void warn_if_stackless(const struct process *process, const struct shared_wait *wait)
{
    if (wait->lacks_stack && process->recording->options->records_waits)
        catalog_warn(process->recording->catalog, "waits_unreadable",
                     "plait may not read the memory of %s, so waits that did not end there have no stack.",
                     process->name);
}

static void warn_if_out_of_slots(const struct process *process)
{
    uint32_t count = wire_slot_count(process->ring.capacity);
    if (slots_used(process) == count && !process->hello.is_read_only &&
        process->recording->options->records_waits)
        catalog_warn(process->recording->catalog, "too_many_threads",
                     "%s had %s threads or more at once. The waits of those beyond show only if they ended.",
                     process->name, units_format_count(count).text);
}

static void put_until(struct process *process, struct shared_wait *wait, int64_t end_ns, bool unfinished)
{
    struct event *event = &wait->event.event;
    event->duration_ns = event->value = end_ns - event->time_ns;
    wait->event.ending = unfinished ? WAIT_STILL_OPEN : WAIT_ENDED;
    if (event->value <= 0)
        return;
    warn_if_stackless(process, wait);
    wait_log_put(process, wait);
}

static void end_unwrapped(struct process *process, struct open_wait *open)
{
    if (open->is_unwrapped)
        put_until(process, &open->wait, open->looked_at_ns, false);
    open->is_unwrapped = open->is_known = open->is_from_before = false;
    open->progress = 0;
}

// A thread that is inside a wrapper reports its wait itself, even if a signal handler has emptied its slot.
static bool is_in_wrapper(const struct native_stack *stack)
{
    for (size_t i = 0; i < MIN(stack->frames.count, FRAMES_TO_A_WRAPPER); i++)
        if (stack->frames.at[i].library && stack->frames.at[i].library->named.origin == ORIGIN_AGENT)
            return true;
    return false;
}

// The slot's thread, if the agent has heard nothing of it lately. It may then be in a wait without a wrapper.
static const struct thread *find_silent_thread(const struct process *process, uint32_t index, int64_t time_ns)
{
    const struct wire_wait_slot *shared = wire_slot_at(&process->ring, index);
    const struct thread *thread =
        shared->since_ticks ? NULL : thread_set_running(&process->threads, shared->tid);
    bool is_silent = thread && (!thread->last_sampled_ns ||
                                time_ns - thread->last_sampled_ns >= 5 * process->recording->tick_ns);
    return is_silent ? thread : NULL;
}

// Another thread may have taken the slot.
static bool is_slot_still_of_waiter(struct process *process, uint32_t index)
{
    const struct thread *thread =
        thread_set_running(&process->threads, wire_slot_at(&process->ring, index)->tid);
    return thread && thread->id == open_at(process, index)->wait.event.event.thread;
}

// When a wait from before the injection ended; 0 unless the agent has said so.
static int64_t reported_end_ns(struct process *process, uint32_t index)
{
    const struct open_wait *open = open_at(process, index);
    // When the agent first saw the thread, less all the time that it had spent on a CPU or waiting for one.
    int64_t seen_less_busy_ns = wire_slot_at(&process->ring, index)->first_seen_less_busy_ns;
    if (!open->is_from_before || seen_less_busy_ns <= 0 || !recording_is_plausible(seen_less_busy_ns))
        return 0;
    int64_t woke_ns = seen_less_busy_ns + open->busy_ns;
    return MAX(recording_time(process->recording, MIN(woke_ns, clock_now_ns())), 1);
}

// For a thread that has just woken. Among many threads the last look can be long ago, but each round has seen
// that it was still silent.
static void end_unwrapped_at_wake(struct process *process, uint32_t index)
{
    struct open_wait *open = open_at(process, index);
    if (open->is_unwrapped) {
        int64_t reported_ns = reported_end_ns(process, index);
        int64_t last_round_ns = waits_of_process(process)->open_waits.last_round_ns;
        open->looked_at_ns = reported_ns ? reported_ns : MAX(open->looked_at_ns, last_round_ns);
    }
    end_unwrapped(process, open);
}

static void end_unwrapped_if_heard_of(struct process *process, uint32_t index, int64_t time_ns)
{
    if (!open_at(process, index)->is_unwrapped)
        return;
    if (reported_end_ns(process, index) || !find_silent_thread(process, index, time_ns) ||
        !is_slot_still_of_waiter(process, index))
        end_unwrapped_at_wake(process, index);
}

static bool is_in_waiting_call(const struct process *process, pid_t tid)
{
    return read_call(process, &(struct wire_wait_slot){.tid = tid});
}

// For a silent thread that has run since the last look. If it has ended or waits anew, nothing says when.
static void end_unwrapped_after_run(struct process *process, uint32_t index, bool has_ended, int64_t time_ns)
{
    struct open_wait *open = open_at(process, index);
    bool is_awake = open->is_unwrapped && !has_ended &&
                    !is_in_waiting_call(process, wire_slot_at(&process->ring, index)->tid);
    if (is_awake)
        end_unwrapped_at_wake(process, index);
    else
        end_unwrapped_if_heard_of(process, index, time_ns);
    end_unwrapped(process, open);
}

// A thread that the agent has not yet seen has been waiting whenever it was not busy. So one look is enough
// to begin its wait, where a second could be long in coming.
static void take_first_look(struct process *process, uint32_t index, const struct thread *thread,
                            uint64_t progress, int64_t time_ns)
{
    struct open_wait *open = open_at(process, index);
    struct task_clock clock = task_state_parse_clock(
        proc_read(process->proc_fd, "task/%d/schedstat", outer_tid(process, thread->tid)).text);
    int64_t ran_ns = MAX(clock.cpu_ns - cpu_of_thread(thread)->first_clock_ns, 0);
    int64_t queued_ns = MAX(clock.delay_ns - waits_of_thread(thread)->sums.run_delay_ns, 0);
    bool is_unseen = !wire_slot_at(&process->ring, index)->first_seen_less_busy_ns;
    bool has_run = ran_ns > MICROSECOND;
    bool is_early = time_ns - thread->start_ns < SECOND;
    if (thread->start_function || (has_run && !(is_unseen && is_early))) {
        open->has_had_first_look = true;
        open->needs_second_look = !thread->start_function;
        return;
    }
    // The thread that has loaded the agent can take a while to get back into its call.
    if (has_run && !is_in_waiting_call(process, thread->tid))
        return;
    open->has_had_first_look = true;
    open->is_known = false;
    open->is_from_before = is_unseen;
    open->busy_ns = clock.cpu_ns + clock.delay_ns;
    open->progress = progress;
    open->looked_at_ns = thread->start_ns + recording_round(ran_ns + queued_ns);
}

// A thread that has not run between two looks has waited all that time. Returns whether it looked.
static bool look_at_task(struct blocked_stacks *stacks, uint32_t index, int64_t time_ns)
{
    struct process *process = stacks->process;
    const struct wire_wait_slot *shared = wire_slot_at(&process->ring, index);
    struct open_wait *open = open_at(process, index);
    const struct thread *thread = find_silent_thread(process, index, time_ns);
    if (!thread) {
        end_unwrapped_at_wake(process, index);
        return false;
    }
    uint64_t progress = read_progress(process, thread->tid);
    if (process->hello.is_injected && !open->has_had_first_look)
        take_first_look(process, index, thread, progress, time_ns);
    // A thread that has just woken is about to be seen by the agent, which knows better when that was.
    if (progress != open->progress && open->is_unwrapped && open->is_from_before && !open->has_been_spared) {
        open->has_been_spared = true;
        return true;
    }
    if (!progress || progress != open->progress) {
        end_unwrapped_after_run(process, index, !progress, time_ns);
    } else if (!open->is_known) {
        struct wire_wait_slot slot;
        memcpy(&slot, shared, sizeof slot);
        open->is_known = true;
        open->since_ticks = 0;
        open->is_unwrapped = read_call(process, &slot) && take_stack(stacks, &slot, 0, shared, &open->wait) &&
                             !is_in_wrapper(&process->work.native) &&
                             read_progress(process, slot.tid) == progress;
        open->wait.event.event.time_ns = open->looked_at_ns;
        open->has_had_first_look |= open->is_unwrapped;
        if (open->is_unwrapped)
            parallel_see_open_wait(process, slot.tid, &open->wait);
    }
    open->progress = progress;
    open->looked_at_ns = recording_time(process->recording, clock_now_ns());
    return true;
}

static bool misses_some_waits(const struct process *process)
{
    return !process->hello.is_read_only;
}

// When the agent comes late, no wrapper has seen any of the waits that are open. So all threads are looked at
// now, not a few in each round.
static void take_first_looks(struct blocked_stacks *stacks, int64_t time_ns, int64_t deadline_ns)
{
    struct process *process = stacks->process;
    if (!process->hello.is_injected || !misses_some_waits(process))
        return;
    for (uint32_t index = 0; index < slots_used(process); index++) {
        struct open_wait *open = open_at(process, index);
        bool is_due = !open->has_had_first_look || open->needs_second_look;
        open->needs_second_look = false;
        if (is_due && look_at_task(stacks, index, time_ns) && clock_now_ns() > deadline_ns)
            return;
    }
}

void open_waits_note_caught_up(struct process *process)
{
    waits_of_process(process)->open_waits.read_until_ns =
        recording_time(process->recording, process->last_seen_ns);
}

void open_waits_watch(struct process *process, int64_t now_ns)
{
    SCOPED(blocked_stacks_fini) struct blocked_stacks stacks = {.process = process};
    int64_t deadline_ns = clock_now_ns() + TIME_FOR_STACKS_NS;
    int64_t time_ns = recording_time(process->recording, now_ns);
    uint32_t count = slots_used(process);
    uint32_t *next = &waits_of_process(process)->open_waits.next_look;
    bool misses_some = misses_some_waits(process);
    if (count)
        outer_tids_update(process);
    for (uint32_t index = 0; index < count; index++)
        end_unwrapped_if_heard_of(process, index, time_ns);
    waits_of_process(process)->open_waits.last_round_ns = time_ns;
    take_first_looks(&stacks, time_ns, clock_now_ns() + TIME_FOR_FIRST_LOOKS_NS);
    for (uint32_t step = 0, looks = 0; misses_some && step < count && looks < LOOKS_IN_A_ROUND; step++) {
        *next = (*next + 1) % count;
        looks += look_at_task(&stacks, *next, time_ns);
    }
    // A thread that loses its CPU while it writes a record holds up the records of all others. A wait must
    // not be seen before what its thread did earlier.
    int64_t latest_ns = MIN(time_ns - LONG_WAIT_NS, waits_of_process(process)->open_waits.read_until_ns);
    for (uint32_t index = 0; index < count; index++) {
        struct open_wait *open = open_at(process, index);
        uint64_t since_ticks = wire_slot_at(&process->ring, index)->since_ticks;
        if (!since_ticks || since_ticks == open->since_ticks)
            continue;
        end_unwrapped_at_wake(process, index);
        if (look_at_slot(&stacks, index, latest_ns) && clock_now_ns() > deadline_ns)
            return;
    }
    waits_of_process(process)->open_waits.seen_until_ns = latest_ns;
}

// A thread that has been sampled since is computing inside the call, or has jumped out of it.
static int64_t beginning_ns(const struct process *process, uint32_t index)
{
    const struct thread *thread =
        thread_set_running(&process->threads, wire_slot_at(&process->ring, index)->tid);
    return thread ? MAX(waits_of_process(process)->open_waits.slots.at[index].wait.event.event.time_ns,
                        thread->last_sampled_ns)
                  : INT64_MAX;
}

void open_waits_list(struct process *process, wait_vec *out)
{
    for (uint32_t index = 0; index < slots_used(process); index++) {
        const struct open_wait *open = open_at(process, index);
        struct wait_event wait = open->wait.event;
        bool is_open =
            open->is_unwrapped ||
            (open->since_ticks && open->since_ticks == wire_slot_at(&process->ring, index)->since_ticks);
        wait.event.time_ns = is_open ? beginning_ns(process, index) : INT64_MAX;
        if (wait.event.time_ns != INT64_MAX) {
            wait.ending = WAIT_STILL_OPEN;
            wait.is_supervisors = servers_is_supervisor(process);
            vec_push(out, wait);
        }
    }
}

// The thread has run between the wait and its end: cancelling unwinds its stack, and calls its handlers.
void open_waits_cancel(struct process *process, uint64_t since_ticks, pid_t tid, int64_t end_ns)
{
    const struct thread *thread = thread_set_running(&process->threads, tid);
    vec_each (open, &waits_of_process(process)->open_waits.slots) {
        struct event *event = &open->wait.event.event;
        if (thread && open->since_ticks == since_ticks && event->thread == thread->id &&
            open->cpu_ns != NOT_ASLEEP)
            put_until(process, &open->wait, end_ns - (cpu_of_thread(thread)->ledger.clock_ns - open->cpu_ns),
                      false);
    }
}

// Brings a wait without a wrapper up to the end, if its thread is still in it.
static void look_a_last_time(struct process *process, uint32_t index, int64_t end_ns)
{
    struct open_wait *open = open_at(process, index);
    end_unwrapped_if_heard_of(process, index, end_ns);
    if (!open->is_unwrapped)
        return;
    uint64_t progress = read_progress(process, wire_slot_at(&process->ring, index)->tid);
    if (progress == open->progress)
        open->looked_at_ns = end_ns;
    else if (process->ended)
        open->looked_at_ns = MAX(open->looked_at_ns, waits_of_process(process)->open_waits.last_round_ns);
}

void open_waits_finish(struct process *process, int64_t end_ns)
{
    SCOPED(blocked_stacks_fini) struct blocked_stacks stacks = {.process = process};
    warn_if_out_of_slots(process);
    outer_tids_update(process);
    take_first_looks(&stacks, end_ns, INT64_MAX);
    for (uint32_t index = 0; index < slots_used(process); index++) {
        struct open_wait *open = open_at(process, index);
        const struct wire_wait_slot *slot = wire_slot_at(&process->ring, index);
        wait_log_put_unpolled(process, slot->tid, slot->polled_at, end_ns);
        look_a_last_time(process, index, end_ns);
        if (slot->since_ticks || !thread_set_running(&process->threads, slot->tid) ||
            end_ns - open->looked_at_ns > LONG_WAIT_NS)
            end_unwrapped(process, open);
        if (open->is_unwrapped) {
            put_until(process, &open->wait, open->looked_at_ns, true);
        } else if (look_at_slot(&stacks, index, end_ns - MILLISECOND)) {
            open->wait.event.event.time_ns = MIN(beginning_ns(process, index), end_ns);
            put_until(process, &open->wait, end_ns, true);
        }
    }
}
