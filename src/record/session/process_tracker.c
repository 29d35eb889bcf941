#include "record/session/process_tracker.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "record/cpu/perf_choice.h"
#include "record/session/drain.h"
#include "store/file/columns.h"

#define POLL_PERIOD_NS (50 * MILLISECOND)
#define GRACE_NS (200 * MILLISECOND)
enum { MOST_NAMED = 8, GRACE_STEP_US = 10000 };

static struct process **find(const struct process_tracker *tracker, pid_t pid)
{
    vec_each (process, &tracker->processes)
        if ((*process)->pid == pid)
            return process;
    return NULL;
}

// Takes the process out of the tracker; the caller frees it.
static struct process *retire(struct process_tracker *tracker, struct process **place, bool writers_are_dead)
{
    struct process *process = *place;
    *place = tracker->processes.at[--tracker->processes.count];
    drain_process(process, clock_now_ns(), writers_are_dead);
    process_finish(process, !writers_are_dead);
    return process;
}

// A fork child goes on using what its parent told NVTX and ITT.
static void inherit(struct process_tracker *tracker, struct process *child)
{
    vec_each (other, &tracker->processes) {
        if ((*other)->hello.pid == child->hello.forked_from) {
            drain_process(*other, clock_now_ns(), false);
            definitions_copy(&child->streams.definitions, &(*other)->streams.definitions);
            jit_regions_copy(&child->space.generated.regions, &(*other)->space.generated.regions);
            return;
        }
    }
}

static void admit(struct process_tracker *tracker, const struct greeting *greeting)
{
    struct process **place = find(tracker, greeting->pid), *old = NULL;
    unseen_forget(&tracker->unseen, greeting->pid);
    // The greetings of one process can overtake each other, if they come over different sockets.
    bool is_overtaken =
        place && (*place)->hello.time_ns > greeting->hello.time_ns && !greeting->hello.is_read_only;
    if (place && !is_overtaken) {
        // What we read from its clocks lately may have been the new program's.
        (*place)->cpu_ns = (*place)->ended && (*place)->hello.is_read_only ? (*place)->cpu_ns : 0;
        (*place)->last_seen_ns = greeting->hello.time_ns;
        old = retire(tracker, place, true);
    }
    struct process *process = process_new(tracker->recording, greeting->pid, &greeting->hello,
                                          greeting->memory_fd, greeting->hello.forked_from ? NULL : old);
    if (process) {
        tracker->active_at_ns = greeting->hello.time_ns;
        inherit(tracker, process);
        vec_push(&tracker->processes, process);
        drain_process(process, clock_now_ns(), false);
        if (is_overtaken)
            process_free(retire(tracker, &tracker->processes.at[tracker->processes.count - 1], true));
    } else {
        catalog_warn(tracker->recording->catalog, "not_profiled",
                     "Some processes were not profiled: plait could not map their memory.");
    }
    if (old)
        process_free(old);
    close(greeting->memory_fd);
}

static void admit_all(struct process_tracker *tracker)
{
    for (struct greeting greeting; listener_next(&tracker->listener, &greeting);)
        admit(tracker, &greeting);
}

// Only in a long pause, since other processes hear of its end a round late.
void process_tracker_tell_agents(struct process_tracker *tracker)
{
    const struct gate *gate = &tracker->recording->ranges.gate;
    int64_t paused_ns = clock_now_ns() - tracker->recording->start_ns - gate->paused_since_ns;
    bool idle = gate_is_spent(gate) || (gate->paused && paused_ns > SECOND);
    vec_each (process, &tracker->processes) {
        if (idle != (*process)->told_to_idle)
            (*process)->shared->idle = idle;
        (*process)->told_to_idle = idle;
    }
}

static void put_list(struct process_tracker *tracker, enum store_table table, const void *rows, size_t count,
                     size_t width)
{
    SCOPED(drop_vec) buffer packed = {0};
    count = MIN(count, COLUMNS_MOST_ROWS);
    columns_pack(rows, count, width, &packed);
    store_put(tracker->recording->writer, table, STORE_INTEGER(1), STORE_INTEGER(count),
              {VALUE_BLOB, (int64_t)packed.count, packed.at});
}

void process_tracker_put_open_ranges(struct process_tracker *tracker, int64_t now_ns)
{
    struct recording *recording = tracker->recording;
    SCOPED(drop_vec) range_vec open = {0};
    vec_each (process, &tracker->processes)
        range_streams_list_open(&(*process)->streams, recording_time(recording, now_ns), &open);
    size_t kept = 0;
    vec_each (range, &open)
        if (range->payload_type == PAYLOAD_JSON)
            recent_rows_use(&recording->ranges.payloads, (uint32_t)range->payload);
    vec_each (range, &open)
        if (gate_lets_through(&recording->ranges.gate, range->time_ns, range->time_ns + range->duration_ns))
            open.at[kept++] = *range;
    if (!kept && !tracker->has_listed_open_ranges)
        return;
    tracker->has_listed_open_ranges = kept > 0;
    put_list(tracker, STORE_OPEN_RANGES, open.at, kept, RANGE_COLUMNS);
}

// The list is written only when it changes, so that idle threads cost nothing.
void process_tracker_put_open_waits(struct process_tracker *tracker)
{
    const struct gate *gate = &tracker->recording->ranges.gate;
    SCOPED(drop_vec) wait_vec open = {0};
    vec_each (process, &tracker->processes) {
        access_visit(*process);
        if (gate_is_open(gate))
            open_waits_list(*process, &open);
    }
    uint64_t hash = 0;
    vec_each (wait, &open) {
        recent_rows_use(&tracker->recording->objects, (uint32_t)wait->object);
        wait->event.time_ns = MAX(wait->event.time_ns, gate->windows.at[gate->windows.count - 1].start_ns);
        hash = hash_word(hash_word(hash, (uint64_t)wait->event.thread), (uint64_t)wait->event.time_ns);
    }
    if (hash == tracker->open_waits_hash)
        return;
    tracker->open_waits_hash = hash;
    put_list(tracker, STORE_OPEN_WAITS, open.at, open.count, WAIT_COLUMNS);
}

void process_tracker_flush(struct process_tracker *tracker)
{
    struct recording *recording = tracker->recording;
    vec_each (process, &tracker->processes) {
        parallel_settle(*process, INT64_MAX);
        heap_log_settle(*process, INT64_MAX);
    }
    releases_settle(&recording->releases, &recording->ranges.gate, true);
    gate_flush(&recording->ranges.gate);
}

void process_tracker_list_pids(const struct process_tracker *tracker, id_vec *out)
{
    vec_each (process, &tracker->processes)
        vec_push(out, (uint32_t)(*process)->pid);
}

void process_tracker_tend(struct process_tracker *tracker)
{
    struct range_log *log = &tracker->recording->ranges;
    struct tick_reading now = tick_clock_read(log->clock.uses_counter);
    int64_t now_ns = now.time_ns;
    tick_clock_calibrate(&log->clock, now);
    label_table_tend(&log->labels, now_ns);
    int64_t keep_ns = tracker->recording->options->keep_last_ns;
    recent_rows_tend(&log->payloads, log->writer, STORE_PAYLOADS, keep_ns, now_ns);
    recent_rows_tend(&tracker->recording->objects, log->writer, STORE_OBJECTS, keep_ns, now_ns);
    tracker->recording->was_busy = false;
    admit_all(tracker);
    bool polls = now_ns >= tracker->poll_at_ns;
    if (polls) {
        tracker->poll_at_ns = now_ns + POLL_PERIOD_NS;
        vec_each (process, &tracker->processes) {
            int64_t before_ns = (*process)->cpu_ns;
            process_poll(*process, now_ns);
            tracker->active_at_ns =
                (*process)->cpu_ns - before_ns > MILLISECOND ? now_ns : tracker->active_at_ns;
        }
        admit_all(tracker); // one that has ended may have exec'd first
        unseen_look(tracker, now_ns);
    }
    for (size_t i = tracker->processes.count; i-- > 0;) {
        if (tracker->processes.at[i]->ended)
            process_free(retire(tracker, &tracker->processes.at[i], true));
        else
            drain_process(tracker->processes.at[i], now_ns, false);
    }
    for (size_t i = 0; polls && i < tracker->processes.count; i++) {
        struct process *process = tracker->processes.at[i];
        access_visit(process);
        perf_choice_find_missed(&process->threads, process->proc_fd, process->cpu_ns);
        open_waits_watch(process, now_ns);
    }
    if (polls)
        footprint_poller_tend(tracker, now_ns);
    releases_settle(&tracker->recording->releases, &log->gate, false);
    gate_settle(&log->gate, now_ns - tracker->recording->start_ns);
    id_expiry_tend(tracker, now_ns);
    process_tracker_tell_agents(tracker);
}

void process_tracker_note_exit(struct process_tracker *tracker, pid_t pid)
{
    struct tick_clock *clock = &tracker->recording->ranges.clock;
    tick_clock_calibrate(clock, tick_clock_read(clock->uses_counter));
    admit_all(tracker);
    struct process **process = find(tracker, pid);
    if (process) {
        (*process)->last_seen_ns = clock_now_ns();
        process_poll(*process, (*process)->last_seen_ns);
        process_free(retire(tracker, process, true));
    }
}

void process_tracker_finish(struct process_tracker *tracker, bool program_ended)
{
    // Helpers such as multiprocessing's resource tracker end a moment after their parent.
    for (int64_t deadline_ns = clock_now_ns() + (program_ended ? GRACE_NS : 0);; usleep(GRACE_STEP_US)) {
        tracker->poll_at_ns = 0;
        process_tracker_tend(tracker);
        if (!tracker->processes.count || clock_now_ns() > deadline_ns)
            break;
    }
    listener_close(&tracker->listener);
    footprint_poller_fini(&tracker->poller);
    SCOPED(drop_vec) buffer names = {0};
    size_t count = tracker->processes.count;
    for (size_t i = 0; i < count; i++) {
        struct process *process = retire(tracker, tracker->processes.at, false);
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
    vec_fini(&tracker->processes);
    process_tracker_put_open_ranges(tracker, 0);
    process_tracker_put_open_waits(tracker);
}
