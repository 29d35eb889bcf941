#include "record/waits/wait_source.h"

#include "common/base/hash.h"
#include "record/waits/dump_log.h"
#include "record/waits/outer_tids.h"
#include "record/waits/task_state.h"
#include "record/waits/wait_log.h"

// The list of waits that are still open is written only when it changes, so that idle threads cost nothing.
static void put_open_events(struct recording *recording, int64_t now_ns)
{
    (void)now_ns;
    struct recording_waits *waits = waits_of_recording(recording);
    const struct gate *gate = &recording->gate;
    SCOPED(drop_vec) wait_vec open = {0};
    vec_each (process, &recording->processes) {
        access_visit(*process);
        if (gate_is_open(gate) && recording->options->records_waits)
            open_waits_list(*process, &open);
    }
    uint64_t hash = 0;
    vec_each (wait, &open) {
        recent_rows_use(&waits->objects, (uint32_t)wait->object);
        int64_t resumed_ns = gate->windows.at[gate->windows.count - 1].start_ns;
        wait->event.time_ns = MAX(wait->event.time_ns, resumed_ns);
        hash = hash_word(hash_word(hash, (uint64_t)wait->event.thread), (uint64_t)wait->event.time_ns);
    }
    if (hash == waits->open_waits_hash)
        return;
    waits->open_waits_hash = hash;
    recording_put_open_events(recording, STORE_OPEN_WAITS, open.at, open.count, WAIT_COLUMNS);
}

static void flush(struct recording *recording)
{
    releases_settle(&waits_of_recording(recording)->releases, &recording->gate, true);
}

static void fini(struct recording *recording)
{
    struct recording_waits *waits = waits_of_recording(recording);
    releases_fini(&waits->releases);
    recent_rows_fini(&waits->objects);
}

static void begin_round(struct recording *recording, int64_t now_ns)
{
    recent_rows_expire(&waits_of_recording(recording)->objects, recording->writer, STORE_OBJECTS,
                       recording->options->keep_last_ns, now_ns);
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    return record->kind == WIRE_DUMP_ENTRY ? dump_log_take(process, record) : wait_log_take(process, record);
}

static void end_round(struct recording *recording)
{
    releases_settle(&waits_of_recording(recording)->releases, &recording->gate, false);
}

static void stop_process(struct process *process)
{
    open_waits_finish(process, recording_time(process->recording, process->last_seen_ns));
}

static void fini_process(struct process *process)
{
    struct process_waits *waits = waits_of_process(process);
    vec_fini(&waits->open_waits.slots);
    idmap_fini(&waits->futex_users);
    socket_names_fini(&waits->sockets);
}

static void add_thread(struct thread_set *set, struct thread *thread)
{
    waits_of_thread(thread)->sums = (struct thread_sums){.thread = thread->id,
                                                         .start_ns = thread->start_ns,
                                                         .gil_at_ns = thread->start_ns,
                                                         .run_delay_at_ns = thread->start_ns};
    if (thread->id == set->first_id)
        releases_add_child(&waits_of_recording(set->recording)->releases, set->pid, thread->id);
}

static void start_thread(struct thread_set *set, struct thread *thread, const struct wire_thread *start)
{
    if (set->is_injected || !set->is_read_only) // an agent may meet a thread long after its start
        waits_of_thread(thread)->sums.run_delay_ns = recording_round(start->run_delay_ns);
}

// Reads how long the thread has waited for a CPU, if it has run since that was last read.
static void poll_thread(struct thread_set *set, struct thread *thread, int proc_fd)
{
    struct thread_sums *sums = &waits_of_thread(thread)->sums;
    bool has_run = thread->last_sampled_ns > sums->run_delay_at_ns;
    pid_t outer_tid = outer_tid_of(set, thread);
    if (!has_run || !set->recording->options->records_waits || outer_tid <= 0)
        return;
    int64_t delay_ns = task_state_run_delay_ns(proc_fd, outer_tid);
    // plait may itself have waited for a CPU since it began this pass over the threads, so the time is taken
    // anew.
    int64_t time_ns = recording_time(set->recording, clock_now_ns());
    thread_sums_add_run_delay(set->recording, sums, time_ns, delay_ns);
}

static void release_tid(struct process *process, const struct wire_thread *report, int64_t time_ns)
{
    if (report->cancelled_wait)
        open_waits_cancel(process, report->cancelled_wait, report->tid, time_ns);
}

static void update_thread(struct thread_set *set, struct thread *thread, const struct wire_thread *report,
                          int64_t time_ns)
{
    struct thread_waits *waits = waits_of_thread(thread);
    thread_sums_add_run_delay(set->recording, &waits->sums, time_ns, report->run_delay_ns);
    waits->reported_gil = report->gil;
    waits->reported_at_ns = time_ns;
}

static void end_thread(struct thread_set *set, struct thread *thread, int64_t end_ns)
{
    (void)end_ns;
    struct thread_waits *waits = waits_of_thread(thread);
    thread_sums_add_gil(set->recording, &waits->sums, waits->reported_at_ns, waits->reported_gil);
}

static void forget_before(struct recording *recording, int64_t time_ns)
{
    releases_forget_before(&waits_of_recording(recording)->releases, time_ns);
}

// Lists the ids of stacks and contexts that are still in use here, so that they are not dropped from the
// result.
static void list_held_ids(const struct recording *recording, struct retired *out)
{
    vec_each (process, &recording->processes) {
        vec_each (thread, &(*process)->threads.threads) {
            const struct thread_sums *sums = &waits_of_thread(thread)->sums;
            source_hold_ids(out, sums->gil_stack, sums->gil_context);
        }
        vec_each (open, &waits_of_process(*process)->open_waits.slots) {
            const struct event *event = &open->wait.event.event;
            source_hold_ids(out, (stack_id)event->stack, (context_id)event->context);
        }
    }
}

struct event_source wait_source = {
    .recording_size = sizeof(struct recording_waits),
    .process_size = sizeof(struct process_waits),
    .thread_size = sizeof(struct thread_waits),
    .record_kinds = RECORD_KIND(WIRE_WAIT) | RECORD_KIND(WIRE_RELEASE) | RECORD_KIND(WIRE_SOCKET_PAIR) |
                    RECORD_KIND(WIRE_UNPOLLED) | RECORD_KIND(WIRE_DUMP_ENTRY),
    .put_open_events = put_open_events,
    .flush = flush,
    .fini = fini,
    .begin_round = begin_round,
    .take_record = take_record,
    .caught_up = open_waits_note_caught_up,
    .poll_after_drain = open_waits_watch,
    .end_round = end_round,
    .stop_process = stop_process,
    .fini_process = fini_process,
    .add_thread = add_thread,
    .start_thread = start_thread,
    .poll_thread = poll_thread,
    .release_tid = release_tid,
    .update_thread = update_thread,
    .end_thread = end_thread,
    .forget_before = forget_before,
    .list_held_ids = list_held_ids,
};
