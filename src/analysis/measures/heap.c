#include "analysis/measures/heap.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

// A block that is freed within this time is short-lived.
#define SHORT_LIVED_NS (20 * MILLISECOND)

struct replay {
    struct selection *selection;
    struct levels *levels;
    bool *has_process; // by process: whether it is selected
    heap_visitor *visit;
    uint32_t (*series_of)(void *context, const struct event *birth);
    void *context;
};

// A row's allocations are all dated to the last of them. Its `age_ns` is the time from then until the row's
// sizes were measured, and a "spread" is the variance of a sampled size, divided by the sampling interval.
static struct event birth_of(const struct heap_event *row)
{
    struct event birth = row->event;
    birth.time_ns += birth.duration_ns;
    birth.duration_ns = 0;
    return birth;
}

static process_id process_of(const struct selection *selection, const struct event *event)
{
    return selection->result->threads.at[event->thread].process;
}

static void add_to_level(void *context, const struct event *event)
{
    const struct replay *replay = context;
    const struct heap_event *row = (const struct heap_event *)event;
    struct event birth = birth_of(row);
    process_id process = process_of(replay->selection, event);
    if (event->value == row->freed)
        return;
    // The peak is that of whole processes, whereas a series has only the blocks that pass the filters.
    bool is_selected =
        replay->series_of ? selection_keeps(replay->selection, &birth) : replay->has_process[process];
    if (!is_selected)
        return;
    struct level_change change = {.time_ns = birth.time_ns + row->age_ns, .bytes = event->value - row->freed};
    if (replay->series_of)
        change.series = replay->series_of(replay->context, &birth);
    levels_change(replay->levels, process, change);
}

bool heap_read_levels(struct levels *levels, struct selection *selection,
                      uint32_t (*series_of)(void *context, const struct event *birth), void *context,
                      struct error *err)
{
    struct replay replay = {
        .selection = selection, .levels = levels, .series_of = series_of, .context = context};
    return result_scan(selection->result, EVENT_HEAP, 0, selection->to_ns, add_to_level, &replay, err);
}

bool heap_find_peak(struct selection *selection, struct error *err)
{
    struct result *result = selection->result;
    SCOPED(drop_memory) bool *has_process = alloc_zeroed(result->processes.count, sizeof *has_process);
    for (size_t thread = 0; thread < result->threads.count; thread++)
        has_process[result->threads.at[thread].process] |=
            groups_have_thread(&selection->groups, (int64_t)thread);
    SCOPED(levels_fini) struct levels levels = {0};
    struct replay replay = {.selection = selection, .levels = &levels, .has_process = has_process};
    if (!result_scan(result, EVENT_HEAP, 0, selection->to_ns, add_to_level, &replay, err))
        return false;
    // In a recording that was cut off, a process's last rows can be later than its recorded end.
    vec_each (part, &levels.parts) {
        int64_t *end_ns = &result->processes.at[part->process].end_ns;
        *end_ns = MAX(*end_ns, levels.changes.at[part->last].time_ns);
    }
    levels_seal(&levels, result);
    struct level peak = levels_highest(&levels, selection);
    selection->totals.peak_ns = peak.from_ns;
    selection->totals.to_ns = MAX(selection->totals.to_ns, peak.from_ns);
    selection->totals.whole_peak_bytes = peak.bytes;

    SCOPED(levels_fini) struct levels untouched = {0};
    replay.levels = &untouched;
    if (!result_scan(result, EVENT_HEAP_UNTOUCHED, 0, selection->to_ns, add_to_level, &replay, err))
        return false;
    levels_seal(&untouched, result);
    struct level touched =
        untouched.parts.count ? levels_highest_without(&levels, &untouched, selection) : peak;
    selection->totals.touched_ns = touched.from_ns;
    selection->totals.whole_touched_bytes = touched.bytes;
    return true;
}

// Whether a row is part of what its process holds at that moment.
static bool counts_at(const struct selection *selection, const struct heap_event *row, int64_t time_ns)
{
    int64_t measured_ns = birth_of(row).time_ns + row->age_ns;
    return measured_ns <= time_ns &&
           time_ns <= selection->result->processes.at[process_of(selection, &row->event)].end_ns;
}

// Whether the event's process ended before the time that --keep-last has kept.
static bool was_discarded(const struct selection *selection, const struct event *event)
{
    return selection->result->processes.at[process_of(selection, event)].end_ns <
           selection->result->kept_from_ns;
}

static void add_row(void *context, const struct event *event)
{
    const struct replay *replay = context;
    struct selection *selection = replay->selection;
    const struct heap_event *row = (const struct heap_event *)event;
    struct event birth = birth_of(row);
    if (was_discarded(selection, event))
        return;
    // Only the first row of a birth has a count. Its frees came almost at once, so they are dated to the
    // birth.
    int64_t freed_ns = row->count ? birth.time_ns : birth.time_ns + row->age_ns;
    struct estimate growth = {event->value - row->freed, row->allocated_spread - row->freed_spread};
    const struct totals *totals = &selection->totals;
    bool is_new = birth.time_ns >= selection->from_ns && birth.time_ns < selection->to_ns;
    bool frees = freed_ns >= selection->from_ns && freed_ns < selection->to_ns;
    bool may_be_live = birth.time_ns >= selection->allocated_from_ns && birth.time_ns < selection->to_ns;
    bool is_in_peak = totals->whole_peak_bytes && counts_at(selection, row, totals->peak_ns);
    bool is_in_touched = totals->whole_touched_bytes && counts_at(selection, row, totals->touched_ns);

    struct heap_sums sums = {0};
    if (is_new) {
        sums.allocated = (struct estimate){event->value, row->allocated_spread};
        sums.count = row->count;
        sums.short_lived = row->age_ns <= SHORT_LIVED_NS ? row->freed : 0;
    }
    if (may_be_live && freed_ns < selection->to_ns)
        sums.unfreed = growth;
    if (!selection->counts_as_live || selection->counts_as_live[process_of(selection, event)])
        sums.live = sums.unfreed;
    sums.freed = frees ? row->freed : 0;
    if (is_in_peak)
        sums.peak = growth;
    if (is_in_touched)
        sums.touched = growth;
    if ((may_be_live || frees || is_in_peak || is_in_touched) && selection_keeps(selection, &birth))
        replay->visit(replay->context, &birth, &sums);
}

// These rows count the bytes that were never used, which are taken off the touched ones.
static void add_untouched_row(void *context, const struct event *event)
{
    const struct replay *replay = context;
    struct selection *selection = replay->selection;
    const struct heap_event *row = (const struct heap_event *)event;
    struct event birth = birth_of(row);
    int64_t growth = event->value - row->freed;
    struct heap_sums sums = {0};
    if (selection->totals.whole_touched_bytes && counts_at(selection, row, selection->totals.touched_ns))
        sums.touched.bytes = -growth;
    if (birth.time_ns >= selection->allocated_from_ns && birth.time_ns + row->age_ns < selection->to_ns)
        sums.unfreed_untouched = growth;
    if ((sums.touched.bytes || sums.unfreed_untouched) && !was_discarded(selection, event) &&
        selection_keeps(selection, &birth))
        replay->visit(replay->context, &birth, &sums);
}

bool heap_scan(struct selection *selection, heap_visitor *visit, void *context, struct error *err)
{
    struct replay replay = {.selection = selection, .visit = visit, .context = context};
    return result_scan(selection->result, EVENT_HEAP, 0, selection->to_ns, add_row, &replay, err) &&
           result_scan(selection->result, EVENT_HEAP_UNTOUCHED, 0, selection->to_ns, add_untouched_row,
                       &replay, err);
}

void heap_find_sites(struct selection *selection, bool by_frame, unsigned keys, heap_site_vec *out)
{
    SCOPED(interner_fini) struct interner known = {0};
    vec_each (bucket, &selection->heap_buckets) {
        struct heap_site site = {.frame = {"", "", "", "", 0, 0}, .group = bucket->group};
        if (by_frame) {
            const struct result_frame *frame = selection_user_frame(selection, bucket->stack);
            site.frame = frame_label(selection->result, frame, keys);
            site.file = keys & 1 << KEY_LINE ? frame->file : 0;
        }
        bool added;
        uint32_t id = intern(&known, &site, offsetof(struct heap_site, sums), &added);
        if (added)
            vec_push(out, site);
        heap_sums_add(&vec_slot(out, id - 1)->sums, &bucket->sums);
    }
}

static const struct column columns[] = {
    {.name = "allocated_bytes", .heading = "allocated", .type = COLUMN_BYTES},
    {.name = "freed_bytes", .heading = "freed", .type = COLUMN_BYTES},
    {.name = "allocations", .heading = "blocks", .type = COLUMN_COUNT},
    {.name = "peak_bytes", .heading = "at peak", .type = COLUMN_BYTES},
    {.name = "live_bytes", .heading = "live", .type = COLUMN_BYTES},
    {.name = "allocated_error_bytes", .type = COLUMN_BYTES},
    {.name = "peak_error_bytes", .type = COLUMN_BYTES},
    {.name = "live_error_bytes", .type = COLUMN_BYTES},
    {.name = "touched_bytes", .heading = "touched", .type = COLUMN_BYTES},
    {.name = "touched_error_bytes", .type = COLUMN_BYTES},
};

void heap_add_columns(struct table *table)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        vec_push(&table->columns, columns[i]);
}

void heap_put_sums(struct table *table, const struct result *result, const struct heap_sums *sums)
{
    if (!sums) {
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            table_put_absent(table);
        return;
    }
    int64_t interval = result->memory_interval;
    const int64_t values[COUNT_OF(columns)] = {sums->allocated.bytes,
                                               sums->freed,
                                               heap_sums_allocations(sums),
                                               sums->peak.bytes,
                                               sums->live.bytes,
                                               estimate_error(sums->allocated, interval),
                                               estimate_error(sums->peak, interval),
                                               estimate_error(sums->live, interval),
                                               sums->touched.bytes,
                                               estimate_error(sums->touched, interval)};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        table_put_number(table, values[i]);
}
