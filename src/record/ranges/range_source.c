#include "record/ranges/range_source.h"

#include "common/base/hash.h"
#include "record/tasks/task_source.h"

void range_source_put_mark(struct recording *recording, const char *text, int64_t time_ns)
{
    struct label_table *labels = &ranges_of_recording(recording)->labels;
    const uint64_t domain = WIRE_DOMAIN_FLAGS + 1; // the program's domains have hashes, none so small
    label_table_add_string(labels, domain, "plait");
    struct label_description description = {.domain = domain, .name = text, .color = -1};
    struct range_event mark = {
        .time_ns = time_ns,
        .thread = MIN(recording->thread_count, 1),
        .label = label_table_add(labels, hash_bytes(domain, text, strlen(text)), &description).id,
        .style = RANGE_MARK,
    };
    store_put_events(recording->writer, EVENT_RANGE, &mark, 1);
}

static void start(struct recording *recording)
{
    struct range_log *log = ranges_of_recording(recording);
    log->writer = recording->writer;
    log->clock = &recording->clock;
    log->gate = &recording->gate;
    log->labels.writer = recording->writer;
    log->labels.trigger = recording->options->capture_range;
}

// Writes the ranges that are still open, so that a result that is cut off has them. The gate knows when the
// recording was paused.
static void put_open_events(struct recording *recording, int64_t now_ns)
{
    struct range_log *log = ranges_of_recording(recording);
    SCOPED(drop_vec) range_vec open = {0};
    vec_each (process, &recording->processes)
        range_streams_list_open(ranges_of_process(*process), recording_time(recording, now_ns), &open);
    size_t kept = 0;
    vec_each (range, &open) {
        if (range->payload_type == PAYLOAD_JSON)
            recent_rows_use(&log->payloads, (uint32_t)range->payload);
        if (gate_lets_through(&recording->gate, range->time_ns, range->time_ns + range->duration_ns))
            open.at[kept++] = *range;
    }
    if (!kept && !log->has_listed_open_ranges)
        return;
    log->has_listed_open_ranges = kept > 0;
    recording_put_open_events(recording, STORE_OPEN_RANGES, open.at, kept, RANGE_COLUMNS);
}

static void put_totals(struct recording *recording)
{
    struct range_log *log = ranges_of_recording(recording);
    recording_put_number(recording, "lost_ranges", (int64_t)log->lost);
    recording_put_number(recording, "stalled_ns", log->stalled_ns);
    range_log_warn(log, recording->catalog);
}

static void finish(struct recording *recording)
{
    const struct record_options *options = recording->options;
    range_log_warn_unused(ranges_of_recording(recording), recording->catalog, &options->range_functions,
                          &options->domains);
}

static void fini(struct recording *recording)
{
    range_log_fini(ranges_of_recording(recording));
}

static void begin_round(struct recording *recording, int64_t now_ns)
{
    struct range_log *log = ranges_of_recording(recording);
    label_table_limit_size(&log->labels, now_ns);
    recent_rows_expire(&log->payloads, log->writer, STORE_PAYLOADS, recording->options->keep_last_ns, now_ns);
}

static void begin_drain(struct process *process)
{
    range_streams_begin_round(ranges_of_process(process));
}

static bool take_record(struct process *process, const struct ring_record *record)
{
    task_source_catch_up(process);
    process->context_changes += record->kind == WIRE_RANGE || record->kind == WIRE_BLOCK;
    return range_streams_take(ranges_of_process(process), record);
}

static void caught_up(struct process *process)
{
    range_streams_end_round(ranges_of_process(process));
}

static void add_process(struct process *process)
{
    struct range_log *log = ranges_of_recording(process->recording);
    *ranges_of_process(process) = (struct range_streams){
        .log = log,
        .threads = &process->threads,
        .shared = process->shared,
        .ring = &process->ring,
        .pid = process->hello.pid,
        .forked = process->hello.forked_from != 0,
        .open.log = log,
    };
}

static void inherit(struct process *child, const struct process *parent)
{
    definitions_copy(&ranges_of_process(child)->definitions, &ranges_of_process(parent)->definitions);
}

static void end_process(struct process *process, int64_t end_ns, bool lives_on)
{
    range_streams_finish(ranges_of_process(process), end_ns, lives_on);
}

static void fini_process(struct process *process)
{
    range_streams_fini(ranges_of_process(process));
}

static void release_tid(struct process *process, const struct wire_thread *report, int64_t time_ns)
{
    range_streams_end_thread(ranges_of_process(process), report->tid, time_ns);
}

// This and the next two serve --keep-last, which deletes ("sweeps") the labels (names of ranges) and contexts
// (lists of open ranges) that are no longer in use.
static void count_ids(const struct recording *recording, uint32_t counts[SWEPT_COUNT])
{
    const struct label_table *labels = &ranges_of_recording(recording)->labels;
    counts[SWEPT_CONTEXTS] = labels->context_count;
    counts[SWEPT_LABELS] = labels->label_count;
}

static void list_held_ids(const struct recording *recording, struct retired *out)
{
    id_vec *held = &out->of[SWEPT_LABELS].held;
    label_table_list(&ranges_of_recording(recording)->labels, held);
    vec_each (process, &recording->processes)
        range_streams_list_labels(ranges_of_process(*process), held);
}

static void renew_ids(struct recording *recording, int64_t now_ns)
{
    label_table_renew(&ranges_of_recording(recording)->labels, now_ns);
}

struct event_source range_source = {
    .recording_size = sizeof(struct range_log),
    .process_size = sizeof(struct range_streams),
    .record_kinds = RECORD_KIND(WIRE_BLOCK) | RECORD_KIND(WIRE_RANGE) | RECORD_KIND(WIRE_NAME) |
                    RECORD_KIND(WIRE_LABEL) | RECORD_KIND(WIRE_SCHEMA) | RECORD_KIND(WIRE_COUNTER) |
                    RECORD_KIND(WIRE_COUNT) | RECORD_KIND(WIRE_SCOPE),
    .start = start,
    .put_open_events = put_open_events,
    .put_totals = put_totals,
    .finish = finish,
    .fini = fini,
    .begin_round = begin_round,
    .begin_drain = begin_drain,
    .take_record = take_record,
    .caught_up = caught_up,
    .add_process = add_process,
    .inherit = inherit,
    .end_process = end_process,
    .fini_process = fini_process,
    .release_tid = release_tid,
    .count_ids = count_ids,
    .list_held_ids = list_held_ids,
    .renew_ids = renew_ids,
};
