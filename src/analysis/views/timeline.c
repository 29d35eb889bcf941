// `plait report timeline`: a metric over time, in the events that the user's filters keep. There is a series
// for each group of --group-by, and in it a row for each bin of time.
#include "analysis/engine/bins.h"
#include "analysis/engine/tally.h"
#include "analysis/measures/heap.h"
#include "analysis/measures/resident.h"
#include "analysis/views/counters.h"
#include "analysis/views/views.h"
#include "common/base/numbers.h"

static bool is_by_frame(const struct selection *selection)
{
    return selection->query->group_by & FRAME_KEYS;
}

static bool is_counter(const struct selection *selection)
{
    return selection->query->metric == METRIC_COUNTER;
}

static bool is_time_or_bytes(const struct selection *selection)
{
    return !is_counter(selection);
}

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    {.add_shared = table_add_frame_columns, .applies = is_by_frame},
    {.name = "counter", .heading = "counter", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "scope", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "unit", .heading = "unit", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "start_s", .heading = "from", .type = COLUMN_MOMENT},
    {.name = "end_s", .heading = "to", .type = COLUMN_MOMENT},
    {.name = "value", .heading = "value", .type = COLUMN_METRIC, .applies = is_time_or_bytes},
    {.name = "value", .heading = "value", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "min", .heading = "min", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "max", .heading = "max", .type = COLUMN_TEXT, .applies = is_counter},
    {.name = "samples", .heading = "samples", .type = COLUMN_COUNT, .applies = is_counter},
};

struct timeline {
    struct selection *selection;
    struct bins bins;
    struct tally series;
    struct idmap by_stack;
    VEC(int64_t) values; // each series' bins in turn
    bool too_large;
};

static uint32_t series_of(void *context, const struct event *event)
{
    struct timeline *timeline = context;
    struct selection *selection = timeline->selection;
    struct tally_key key = {.group = groups_of_event(&selection->groups, event)};
    if (selection->query->group_by & FRAME_KEYS) {
        const frame_vec *frames = selection_frames(selection, (stack_id)event->stack);
        key.label =
            frame_label(selection->result, &frames->at[frames->count - 1], selection->query->group_by);
    }
    const struct tally_entry *series = tally_find(&timeline->series, &key);
    return (uint32_t)(series - timeline->series.entries.at);
}

// series_of with a cache, for the heap, which has many events for each stack.
static uint32_t series_of_allocation(void *context, const struct event *allocation)
{
    struct timeline *timeline = context;
    uint64_t key = (uint64_t)groups_of_event(&timeline->selection->groups, allocation) << 32 |
                   (uint64_t)allocation->stack;
    uint32_t place = idmap_get(&timeline->by_stack, key);
    if (!place) {
        place = series_of(timeline, allocation) + 1;
        idmap_put(&timeline->by_stack, key, place);
    }
    return place - 1;
}

// The bins of a series. NULL if the table would have too many rows.
static int64_t *values_of(struct timeline *timeline, uint32_t series)
{
    size_t first = series * timeline->bins.count;
    timeline->too_large |= first + timeline->bins.count > BINS_MOST_ROWS;
    if (timeline->too_large)
        return NULL;
    size_t last = first + timeline->bins.count - 1;
    (void)vec_slot(&timeline->values, last); // makes room for the whole series
    return timeline->values.at + first;
}

static void add_time(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct timeline *timeline = context;
    uint32_t series = series_of(timeline, event);
    timeline->series.entries.at[series].total += event->value;
    int64_t *bins = values_of(timeline, series), given = 0;
    for (size_t bin = bins_at(&timeline->bins, event->time_ns),
                last = bins_at(&timeline->bins, event->time_ns + event->duration_ns);
         bins && bin <= last; bin++) {
        int64_t due = bin == last ? event->value : bins_value_until_end(&timeline->bins, bin, event);
        bins[bin] += due - given;
        given = due;
    }
}

// Bytes count in the bin in which they were allocated.
static void add_bytes(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    struct timeline *timeline = context;
    int64_t bytes = heap_sums_of(sums, timeline->selection->query->metric).bytes;
    if (!bytes)
        return;
    uint32_t series = series_of_allocation(timeline, allocation);
    timeline->series.entries.at[series].total += bytes;
    int64_t *bins = values_of(timeline, series);
    if (bins)
        bins[bins_at(&timeline->bins, allocation->time_ns)] += bytes;
}

// A level is a stretch of time in which a size stayed the same. A bin gets the highest level in it.
static void add_level(void *context, struct level level)
{
    struct timeline *timeline = context;
    struct tally_entry *series =
        timeline->selection->query->metric == METRIC_HEAP
            ? &timeline->series.entries.at[level.series]
            : tally_find(&timeline->series, &(struct tally_key){.group = level.series});
    series->total = MAX(series->total, level.bytes);
    int64_t *bins = values_of(timeline, (uint32_t)(series - timeline->series.entries.at));
    for (size_t bin = bins_at(&timeline->bins, level.from_ns);
         bins && bin <= bins_at(&timeline->bins, level.to_ns - 1); bin++)
        bins[bin] = MAX(bins[bin], level.bytes);
}

static bool add_levels(struct timeline *timeline, struct error *err)
{
    static const enum event_kind kinds[METRIC_COUNT] = {
        [METRIC_RSS] = EVENT_RESIDENT,        [METRIC_PSS] = EVENT_PROPORTIONAL,
        [METRIC_FILES] = EVENT_FILE_BACKED,   [METRIC_SHARED] = EVENT_SHARED,
        [METRIC_UNTOUCHED] = EVENT_UNTOUCHED, [METRIC_RESERVED] = EVENT_RESERVED,
        [METRIC_COPIED] = EVENT_COPIED};
    struct selection *selection = timeline->selection;
    const struct query *query = selection->query;
    if (kinds[query->metric] && (query->group_by | query_filtered_keys(query)) &
                                    (FRAME_KEYS | RANGE_KEYS | 1 << KEY_THREAD | 1 << KEY_TID))
        return error_wrong_call(
            err, "resident size belongs to a process; filter and group it by process, pid, rank or host");
    SCOPED(levels_fini) struct levels levels = {0};
    bool was_read;
    if (query->metric == METRIC_RSS)
        was_read = resident_read_levels(&levels, selection, true, NULL, err);
    else if (kinds[query->metric])
        was_read = levels_read(&levels, selection, kinds[query->metric], true, err);
    else
        was_read = heap_read_levels(&levels, selection, series_of_allocation, timeline, err);
    if (!was_read)
        return false;
    levels_seal(&levels, selection->result);
    levels_each(&levels, selection, add_level, timeline);
    return true;
}

static int compare_series(const void *left, const void *right)
{
    const struct tally_entry *a = *(struct tally_entry *const *)left,
                             *b = *(struct tally_entry *const *)right;
    return a->total != b->total ? COMPARE(b->total, a->total) : COMPARE(a, b);
}

static void put_rows(const struct timeline *timeline, struct table *out)
{
    struct selection *selection = timeline->selection;
    bool by_frame = is_by_frame(selection);

    SCOPED(drop_vec) VEC(struct tally_entry *) ranked = {0};
    vec_each (series, &timeline->series.entries)
        if (series->total || !metric_is_bytes(selection->query->metric))
            vec_push(&ranked, series);
    vec_sort(&ranked, compare_series);
    for (uint32_t rank = 0; rank < ranked.count; rank++) {
        const struct tally_entry *series = ranked.at[rank];
        for (size_t bin = 0; bin < timeline->bins.count; bin++) {
            table_add_row(out, 0, rank);
            selection_put_group(selection, out, series->key.group);
            if (by_frame)
                table_put_label(out, &series->key.label);
            table_put_number(out, bins_start_ns(&timeline->bins, bin));
            table_put_number(out, bins_end_ns(&timeline->bins, bin));
            table_put_number(
                out, timeline->values
                         .at[(size_t)(series - timeline->series.entries.at) * timeline->bins.count + bin]);
        }
    }
}

static void timeline_fini(struct timeline *timeline)
{
    tally_fini(&timeline->series);
    idmap_fini(&timeline->by_stack);
    vec_fini(&timeline->values);
}

static bool fill_bins(struct timeline *timeline, struct error *err)
{
    struct selection *selection = timeline->selection;
    enum metric metric = selection->query->metric;
    if (!metric_has_stacks(metric))
        return add_levels(timeline, err);
    if (metric_is_bytes(metric))
        return heap_scan(selection, add_bytes, timeline, err);
    return selection_scan(selection, selection_kinds_of_metric(selection), add_time, timeline, err);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    if (query->metric == METRIC_COUNTER)
        return counters_add_rows(selection, out, err);
    SCOPED(timeline_fini)
    struct timeline timeline = {.selection = selection, .bins = bins_for(selection)};
    if (!fill_bins(&timeline, err))
        return false;
    if (timeline.too_large)
        return bins_refuse(err);
    put_rows(&timeline, out);
    return true;
}

const struct view timeline_view = {
    .name = "timeline",
    .summary = "CPU use, memory or a counter over time",
    .options = TAKES_BIN,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
};
