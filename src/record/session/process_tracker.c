#include "record/session/process_tracker.h"

#include "common/base/text.h"
#include "record/session/drain.h"

#define POLL_PERIOD_NS (50 * MILLISECOND)
#define GRACE_NS (200 * MILLISECOND)
#define LONGEST_EXIT_NS (200 * MILLISECOND) // apart from its CPU time
enum { MOST_NAMED = 8, GRACE_STEP_US = 10000 };

static struct process **find(const struct process_tracker *tracker, pid_t pid)
{
    vec_each (process, &tracker->recording->processes)
        if ((*process)->pid == pid)
            return process;
    return NULL;
}

// Takes the process out of the tracker; the caller frees it.
static struct process *remove_process(struct process_tracker *tracker, struct process **slot,
                                      bool writers_are_dead)
{
    struct process *process = *slot;
    *slot = tracker->recording->processes.at[--tracker->recording->processes.count];
    drain_process(process, clock_now_ns(), writers_are_dead);
    process_finish(process, !writers_are_dead);
    return process;
}

// A fork child goes on using what its parent has reported, such as the names of NVTX ranges.
static void inherit(struct process_tracker *tracker, struct process *child)
{
    vec_each (other, &tracker->recording->processes) {
        if ((*other)->hello.pid == child->hello.forked_from) {
            drain_process(*other, clock_now_ns(), false);
            SOURCES_CALL(&tracker->recording->sources, inherit, child, *other);
            return;
        }
    }
}

// A greeting is a process's first message, `hello`, with the pid and the descriptor that came with it. The
// message says `is_read_only` if it is not from an agent, but from plait's own watcher of an attached
// process.
static void add_announced(struct process_tracker *tracker, const struct greeting *greeting)
{
    struct process **slot = find(tracker, greeting->pid), *old = NULL;
    unseen_forget(&tracker->unseen, greeting->pid);
    // The same pid announces itself again after an exec. The two can arrive out of order, over different
    // sockets.
    bool is_superseded =
        slot && (*slot)->hello.time_ns > greeting->hello.time_ns && !greeting->hello.is_read_only;
    if (slot && !is_superseded) {
        // The CPU time that was last polled may already be that of the program after the exec.
        (*slot)->cpu_ns = (*slot)->ended && (*slot)->hello.is_read_only ? (*slot)->cpu_ns : 0;
        (*slot)->last_seen_ns = greeting->hello.time_ns;
        old = remove_process(tracker, slot, true);
    }
    struct process *process = process_new(tracker->recording, greeting->pid, &greeting->hello,
                                          greeting->memory_fd, greeting->hello.forked_from ? NULL : old);
    if (process) {
        tracker->active_at_ns = greeting->hello.time_ns;
        inherit(tracker, process);
        vec_push(&tracker->recording->processes, process);
        drain_process(process, clock_now_ns(), false);
        if (is_superseded) {
            struct process **last =
                &tracker->recording->processes.at[tracker->recording->processes.count - 1];
            process_free(remove_process(tracker, last, true));
        }
    } else {
        catalog_warn(tracker->recording->catalog, "not_profiled",
                     "Some processes were not profiled: plait could not map their memory.");
    }
    if (old)
        process_free(old);
    close(greeting->memory_fd);
}

static void add_new_processes(struct process_tracker *tracker)
{
    for (struct greeting greeting; listener_next(&tracker->listener, &greeting);)
        add_announced(tracker, &greeting);
}

// Tells the agents whether to take stacks. They stop only in a long pause: when one process ends a pause,
// the others learn of that a round later, and would lose their stacks until then.
static void tell_agents(struct process_tracker *tracker)
{
    const struct gate *gate = &tracker->recording->gate;
    int64_t paused_ns = clock_now_ns() - tracker->recording->start_ns - gate->paused_since_ns;
    bool idle = gate_capture_is_over(gate) || (gate->paused && paused_ns > SECOND);
    vec_each (process, &tracker->recording->processes) {
        if (idle != (*process)->told_of_pause)
            (*process)->shared->is_paused = idle;
        (*process)->told_of_pause = idle;
    }
}

void process_tracker_flush(struct process_tracker *tracker)
{
    struct recording *recording = tracker->recording;
    vec_each (process, &recording->processes)
        SOURCES_CALL(&recording->sources, flush_process, *process);
    SOURCES_CALL(&recording->sources, flush, recording);
    gate_flush(&recording->gate);
}

void process_tracker_list_pids(const struct process_tracker *tracker, id_vec *out)
{
    vec_each (process, &tracker->recording->processes)
        vec_push(out, (uint32_t)(*process)->pid);
}

static void poll_all(struct process_tracker *tracker, int64_t now_ns)
{
    vec_each (process, &tracker->recording->processes) {
        int64_t before_ns = (*process)->cpu_ns;
        process_poll(*process, now_ns);
        if ((*process)->cpu_ns - before_ns > MILLISECOND)
            tracker->active_at_ns = now_ns;
    }
    add_new_processes(tracker); // one that has ended may have exec'd first
    unseen_look(tracker, now_ns);
}

// Goes backwards, because the last process takes the place of one that is retired.
static void drain_all(struct process_tracker *tracker, int64_t now_ns)
{
    for (size_t i = tracker->recording->processes.count; i-- > 0;) {
        struct process **slot = &tracker->recording->processes.at[i];
        if ((*slot)->ended)
            process_free(remove_process(tracker, slot, true));
        else
            drain_process(*slot, now_ns, false);
    }
}

static void end_poll(struct recording *recording, int64_t now_ns)
{
    vec_each (process, &recording->processes) {
        access_visit(*process); // reopens its ring and its folder in /proc, if they were closed to save room
        SOURCES_CALL(&recording->sources, poll_after_drain, *process, now_ns);
    }
    SOURCES_CALL(&recording->sources, end_poll, recording, now_ns);
}

void process_tracker_run_round(struct process_tracker *tracker)
{
    struct recording *recording = tracker->recording;
    struct tick_reading now = tick_clock_read(recording->clock.uses_counter);
    int64_t now_ns = now.time_ns;
    tick_clock_calibrate(&recording->clock, now);
    SOURCES_CALL(&recording->sources, begin_round, recording, now_ns);
    recording->was_busy = false;
    add_new_processes(tracker);

    bool polls = now_ns >= tracker->poll_at_ns;
    if (polls) {
        tracker->poll_at_ns = now_ns + POLL_PERIOD_NS;
        poll_all(tracker, now_ns);
    }
    drain_all(tracker, now_ns);
    if (polls)
        end_poll(recording, now_ns);

    SOURCES_CALL(&recording->sources, end_round, recording);
    gate_settle(&recording->gate, now_ns - recording->start_ns);
    id_expiry_update(&tracker->expiry, recording, now_ns);
    tell_agents(tracker);
}

// Estimates when a process exited, since plait may notice that much later. After the agent's final report, an
// exit takes little more than the CPU time that the process used since.
static int64_t exit_time_ns(const struct process *process, int64_t noticed_ns)
{
    if (!process->has_final_report)
        return MAX(noticed_ns, process->last_seen_ns);
    int64_t cpu_since_ns = MAX(process->cpu_ns - process->cpu_while_alive_ns, 0);
    return MAX(MIN(noticed_ns, process->last_seen_ns + cpu_since_ns + LONGEST_EXIT_NS),
               process->last_seen_ns);
}

void process_tracker_note_exit(struct process_tracker *tracker, pid_t pid)
{
    struct tick_clock *clock = &tracker->recording->clock;
    tick_clock_calibrate(clock, tick_clock_read(clock->uses_counter));
    add_new_processes(tracker);
    struct process **process = find(tracker, pid);
    if (process) {
        int64_t noticed_ns = clock_now_ns();
        process_poll(*process, noticed_ns);
        drain_process(*process, noticed_ns, true);
        (*process)->last_seen_ns = exit_time_ns(*process, noticed_ns);
        process_free(remove_process(tracker, process, true));
    }
}

void process_tracker_finish(struct process_tracker *tracker, bool program_ended)
{
    // Helpers such as multiprocessing's resource tracker end a moment after their parent.
    for (int64_t deadline_ns = clock_now_ns() + (program_ended ? GRACE_NS : 0);; usleep(GRACE_STEP_US)) {
        tracker->poll_at_ns = 0;
        process_tracker_run_round(tracker);
        if (!tracker->recording->processes.count || clock_now_ns() > deadline_ns)
            break;
    }
    listener_close(&tracker->listener);
    SOURCES_CALL(&tracker->recording->sources, stop, tracker->recording);
    SCOPED(drop_vec) buffer names = {0};
    size_t count = tracker->recording->processes.count;
    for (size_t i = 0; i < count; i++) {
        struct process *process = remove_process(tracker, tracker->recording->processes.at, false);
        if (i < MOST_NAMED)
            buffer_printf(&names, "%s%.80s (pid %d)", i ? ", " : "", process->command ? process->command : "",
                          process->pid);
        process_free(process);
    }
    if (count && program_ended)
        catalog_warn(tracker->recording->catalog, "children_running",
                     "%zu %s still running when the recording ended: %s%s. --wait-children records until the "
                     "last one ends.",
                     count, count == 1 ? "process was" : "processes were", names.at,
                     count > MOST_NAMED ? " and more" : "");
    vec_fini(&tracker->recording->processes);
    SOURCES_CALL(&tracker->recording->sources, put_open_events, tracker->recording, clock_now_ns());
}
