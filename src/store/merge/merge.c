// This file runs the merge, and writes what the merged result says about itself: the sums of the losses, the
// first failure, and the warnings of all its parts, which are the files that go in. copier.c copies the data.
#include "store/merge/merge.h"

#include "common/base/alloc.h"
#include "common/base/draft.h"
#include "common/base/text.h"
#include "store/file/secret_columns.h"
#include "store/file/sharing.h"
#include "store/merge/copier.h"
#include "store/merge/parts.h"
#include "store/read/read_ahead.h"

struct shared_warning {
    const char *code, *message, *path; // the first result that has it
    size_t count;
};

// A moment at which a part begins or ends, or its recording is paused or resumed.
struct pause_edge {
    int64_t time_ns;
    int running, recording; // the changes in the number of results that run, and that record
};

struct merging {
    struct parts parts;
    struct copier copier;
    struct result sum; // only its numeric fields are used
    int64_t failed_ns;
    const struct part *first_failed;
    VEC(int64_t) kept_from_ns; // by part: where the events that --keep-last kept begin
    struct interner warning_keys;
    VEC(struct shared_warning) warnings;
    VEC(struct pause_edge) edges;
    int64_t warning_count;
};

static void merging_fini(struct merging *merging)
{
    parts_fini(&merging->parts);
    copier_fini(&merging->copier);
    interner_fini(&merging->warning_keys);
    vec_fini(&merging->warnings);
    vec_fini(&merging->edges);
    vec_fini(&merging->kept_from_ns);
}

static void put_number(const struct merging *merging, const char *key, int64_t value)
{
    store_put(merging->copier.writer, STORE_META, STORE_TEXT(key), STORE_INTEGER(value));
}

static void put_text(const struct merging *merging, const char *key, const char *text)
{
    store_put(merging->copier.writer, STORE_META, STORE_TEXT(key), STORE_TEXT(text));
}

static void put_warning(struct merging *merging, const char *code, const char *message)
{
    merging->warning_count++;
    store_put(merging->copier.writer, STORE_WARNINGS, STORE_INTEGER(merging->warning_count), STORE_TEXT(code),
              STORE_TEXT(message));
}

static void note_warning(struct merging *merging, const struct part *part, struct result_warning warning)
{
    bool added;
    uint32_t id = intern(&merging->warning_keys, warning.message, strlen(warning.message), &added);
    if (added)
        vec_push(&merging->warnings, {intern_text(&merging->parts.texts, warning.code),
                                      interned_at(&merging->warning_keys, id).bytes, part->path, 0});
    vec_slot(&merging->warnings, id - 1)->count++;
}

// A launcher ends the other ranks when one fails, so the failure that came first is the cause.
static void note_ending(struct merging *merging, const struct part *part, const struct result *result)
{
    struct result *sum = &merging->sum;
    bool failed = result->signal > 0 || result->exit_code > 0;
    bool has_failure = sum->signal > 0 || sum->exit_code > 0;
    int64_t end_ns = part->shift_ns + result->elapsed_ns;
    bool is_first_failure = failed && (!has_failure || end_ns < merging->failed_ns);
    bool has_no_status = !has_failure && sum->exit_code == RESULT_ABSENT;
    if (is_first_failure || has_no_status) {
        merging->failed_ns = end_ns;
        merging->first_failed = failed ? part : NULL;
        sum->signal = result->signal;
        sum->exit_code = result->exit_code;
        sum->oom_killed = result->oom_killed;
        sum->main_process = merging->copier.processes + result->main_process;
    }
}

static void add_numbers(struct merging *merging, const struct result *result, int64_t shift_ns)
{
    struct result *sum = &merging->sum;
    int64_t *const sums[] = {&sum->lost_samples,     &sum->lost_records, &sum->lost_ranges,
                             &sum->lost_allocations, &sum->stalled_ns,   &sum->result_count,
                             &sum->secrets_masked};
    const int64_t more[] = {result->lost_samples,     result->lost_records, result->lost_ranges,
                            result->lost_allocations, result->stalled_ns,   result->result_count,
                            result->secrets_masked};
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        *sums[i] = MIN(*sums[i] + more[i], INT64_MAX / 2);
    sum->interval_ns += result->interval_ns / (int64_t)merging->parts.all.count;
    sum->elapsed_ns = MAX(sum->elapsed_ns, shift_ns + result->elapsed_ns);
    sum->kept_from_ns = MAX(sum->kept_from_ns, result->kept_from_ns ? shift_ns + result->kept_from_ns : 0);
    sum->waits_are_sampled |= result->waits_are_sampled;
    sum->attached_pid = MAX(sum->attached_pid, result->attached_pid);
    sum->job_size = MAX(sum->job_size, result->job_size);
    sum->snapshot |= result->snapshot;
    sum->complete &= result->complete != 0;
    sum->memory_limit = merging->parts.all.count == 1 ? result->memory_limit : 0;
    vec_push(&merging->kept_from_ns, shift_ns + result->kept_from_ns);
}

// A part that has not begun, or has ended, misses nothing in a pause of the others.
static void add_pauses(struct merging *merging, const struct result *result, int64_t shift_ns)
{
    vec_push(&merging->edges, {shift_ns, 1, 1});
    vec_push(&merging->edges, {shift_ns + result->elapsed_ns, -1, -1});
    vec_each (pause, &result->pauses) {
        vec_push(&merging->edges, {shift_ns + pause->start_ns, 0, -1});
        vec_push(&merging->edges, {shift_ns + MAX(pause->end_ns, pause->start_ns), 0, 1});
    }
}

static bool add_part(struct merging *merging, const struct part *part, struct result *result,
                     struct error *err)
{
    if (part == merging->parts.all.at) {
        put_text(merging, "command", result->command);
        put_text(merging, "folder", result->folder);
        put_text(merging, "system", result->system);
    }
    add_numbers(merging, result, part->shift_ns);
    note_ending(merging, part, result);
    add_pauses(merging, result, part->shift_ns);
    vec_each (warning, &result->warnings)
        note_warning(merging, part, *warning);
    if (!result->complete && !result->snapshot)
        note_warning(merging, part, (struct result_warning){"incomplete_part", "Its end is missing."});
    return copier_add(&merging->copier, result, part->shift_ns, err);
}

static int compare_edges(const void *left, const void *right)
{
    return COMPARE(((const struct pause_edge *)left)->time_ns, ((const struct pause_edge *)right)->time_ns);
}

// A pause is a time in which some result ran and none recorded.
static void put_pauses(struct merging *merging)
{
    int64_t running = 0, recording = 0, partly_ns = 0, empty_ns = 0;
    vec_sort(&merging->edges, compare_edges);
    for (size_t i = 0; i + 1 < merging->edges.count; i++) {
        const struct pause_edge *edge = &merging->edges.at[i];
        int64_t length_ns = edge[1].time_ns - edge->time_ns;
        running += edge->running;
        recording += edge->recording;
        if (running && !recording && length_ns)
            store_put(merging->copier.writer, STORE_PAUSES, STORE_INTEGER(edge->time_ns),
                      STORE_INTEGER(edge[1].time_ns));
        partly_ns += recording && recording < running ? length_ns : 0;
        empty_ns += running ? 0 : length_ns;
    }
    if (partly_ns > (merging->sum.elapsed_ns - partly_ns) / 20)
        put_warning(merging, "different_pauses",
                    "The results were paused at different times, so their sums cover different spans.");
    if (empty_ns)
        put_warning(
            merging, "apart",
            merging->parts.clock_count == 1
                ? "Not all of these results overlap in time."
                : "Not all of these results overlap in time. If they are of one job, its clocks differ: "
                  "see `plait merge --help`.");
}

// After --keep-last, only the span that all have kept gives sums that can be compared.
static void note_cut_parts(struct merging *merging)
{
    for (size_t i = 0; i < merging->kept_from_ns.count; i++) {
        const struct part *part = &merging->parts.all.at[i];
        int64_t from_ns = merging->kept_from_ns.at[i];
        int64_t length_ns = MAX(part->shift_ns + part->elapsed_ns - from_ns, 0);
        int64_t left_out_ns = merging->sum.kept_from_ns - from_ns;
        if (left_out_ns > length_ns / 4)
            note_warning(merging, part,
                         (struct result_warning){"cut_part",
                                                 "Much or all of it is older than what another "
                                                 "result kept, and is left out. Read it by itself."});
    }
}

static void put_warnings(struct merging *merging)
{
    note_cut_parts(merging);
    if (merging->first_failed && merging->parts.all.count > 1)
        note_warning(merging, merging->first_failed,
                     (struct result_warning){"failed_part", "It was the first to fail."});
    if (merging->parts.error_ns == RESULT_ABSENT)
        put_warning(merging, "clocks_unknown",
                    "A host's clock was not synchronised, so the order of events on different hosts is "
                    "uncertain. `plait merge --align RANGE` measures it.");
    vec_each (warning, &merging->warnings) {
        SCOPED(drop_vec) buffer message = {0};
        if (warning->count < merging->parts.all.count || strcmp(warning->code, "incomplete_part") == 0) {
            buffer_add_text(&message, text_file_name(warning->path));
            if (warning->count > 1)
                buffer_printf(&message, " and %zu more", warning->count - 1);
            buffer_add_text(&message, ": ");
        }
        buffer_add_text(&message, warning->message);
        put_warning(merging, warning->code, message.at);
    }
}

// Ranks may each be bound to some CPUs, or all share them. So a host counts the sum of its ranks' CPUs, but
// no more than it has.
static void put_clock_and_cpus(const struct merging *merging)
{
    const struct parts *parts = &merging->parts;
    SCOPED(drop_vec) buffer identities = {0};
    int64_t cpus = 0, utc_error_ns = 0;
    vec_each (part, &parts->all) {
        buffer_printf(&identities, "%s%s", identities.count ? " " : "", part->identities);
        utc_error_ns =
            MIN(utc_error_ns, part->utc_error_ns) < 0 ? RESULT_ABSENT : MAX(utc_error_ns, part->utc_error_ns);
        int64_t of_host = 0;
        if (parts_is_first_of_clock(parts, part))
            vec_each (other, &parts->all)
                of_host += part_shares_clock(part, other) ? other->cpus : 0;
        cpus += MIN(of_host, part->host_cpus);
    }
    const struct part *first = parts->all.at;
    put_text(merging, "recordings", identities.at);
    put_number(merging, "cpus", cpus);
    put_number(merging, "start_unix_ns", parts->start_unix_ns);
    put_number(merging, "clock_error_ns", parts->error_ns);
    put_number(merging, "utc_error_ns", utc_error_ns);
    if (first && parts->clock_count == 1) {
        put_text(merging, "clock", first->clock);
        put_number(merging, "clock_start_ns", first->clock_start_ns - first->shift_ns);
        put_number(merging, "host_cpus", first->host_cpus);
    }
}

static void put_numbers(const struct merging *merging)
{
    const struct result *sum = &merging->sum;
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {
        {"elapsed_ns", sum->elapsed_ns},
        {"interval_ns", sum->interval_ns},
        {"lost_samples", sum->lost_samples},
        {"lost_records", sum->lost_records},
        {"lost_ranges", sum->lost_ranges},
        {"lost_allocations", sum->lost_allocations},
        {"stalled_ns", sum->stalled_ns},
        {"result_count", sum->result_count},
        {"job_size", sum->job_size},
        {META_SECRETS_MASKED_BEFORE, sum->secrets_masked},
        {"main_process", sum->main_process},
        {"exit_code", sum->exit_code},
        {"signal", sum->signal},
        {"oom_killed", sum->oom_killed},
        {"snapshot", sum->snapshot},
        {"has_waits", merging->parts.all.at[0].has_waits},
        {"memory_interval", merging->parts.all.at[0].memory_interval},
        {"memory_limit", sum->memory_limit},
        {"attached_pid", sum->attached_pid},
        {"waits_are_sampled", sum->waits_are_sampled},
        {"keep_last_ns", sum->kept_from_ns ? sum->elapsed_ns - sum->kept_from_ns : 0},
        {"complete", sum->complete},
    };
    put_text(merging, "plait_version", PLAIT_VERSION);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (numbers[i].value != RESULT_ABSENT)
            put_number(merging, numbers[i].key, numbers[i].value);
}

static bool write_parts(struct merging *merging, struct error *err)
{
    SCOPED(read_ahead_fini) struct read_ahead next = {0};
    read_ahead_begin(&next, merging->parts.all.at[0].path);
    vec_each (part, &merging->parts.all) {
        SCOPED(drop_result) struct result *result = NULL;
        if (!read_ahead_take(&next, &result, err))
            return false;
        if (part + 1 < merging->parts.all.at + merging->parts.all.count)
            read_ahead_begin(&next, part[1].path);
        if (!add_part(merging, part, result, err))
            return false;
    }
    copier_flush(&merging->copier);
    put_pauses(merging);
    put_warnings(merging);
    put_clock_and_cpus(merging);
    put_numbers(merging);
    return true;
}

bool merge(const text_vec *paths, struct merge_options options, struct error *err)
{
    SCOPED(drop_fd) int fd = -1;
    if (!draft_open(options.output, 0666, &fd, err))
        return error_prefix(err, "cannot create %s", options.output);
    SCOPED(merging_fini)
    struct merging merging = {.sum = {.complete = true, .exit_code = RESULT_ABSENT, .signal = RESULT_ABSENT}};
    vec_each (path, paths)
        if (!parts_add(&merging.parts, *path, err))
            return false;
    if (!merging.parts.all.count)
        return error_set(err, "there is no result to merge");
    if (!parts_align(&merging.parts, options.range, err))
        return false;
    if (!store_writer_create_in(fd, &merging.copier.writer, err))
        return error_prefix(err, "cannot write %s", options.output);
    if (options.keeps_secrets)
        store_writer_keep_secrets(merging.copier.writer);
    bool written = write_parts(&merging, err);
    struct error closing = {0};
    bool closed = store_writer_close(merging.copier.writer, &closing);
    if (!written)
        return false;
    if (!closed)
        return error_set(err, "cannot write the merged result: %s", closing.message);
    if (!draft_publish(fd, options.output, err))
        return error_prefix(err, "cannot write %s", options.output);
    sharing_remove_journal(options.output);
    return true;
}
