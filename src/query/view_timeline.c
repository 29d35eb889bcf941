#include "base/numbers.h"
#include "query/bins.h"
#include "query/resident.h"
#include "query/tally.h"
#include "query/views.h"

struct timeline {
    struct selection *selection;
    struct bins bins;
    struct tally series;
    VEC(int64_t) values; // each series' bins in turn
    bool too_large;
};

// NULL if there would be too many.
static int64_t *values_of(struct timeline *timeline, const struct tally_key *key, int64_t value)
{
    struct tally_entry *series = tally_find(&timeline->series, key);
    series->total += value;
    size_t first = (size_t)(series - timeline->series.entries.at) * timeline->bins.count;
    timeline->too_large |= first + timeline->bins.count > BINS_MOST_ROWS;
    return timeline->too_large
               ? NULL
               : vec_slot(&timeline->values, first + timeline->bins.count - 1) - (timeline->bins.count - 1);
}

static void add_cpu(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct timeline *timeline = context;
    struct selection *selection = timeline->selection;
    struct tally_key key = {.group = groups_of_event(&selection->groups, event)};
    if (selection->query->group_by & FRAME_KEYS) {
        const frame_vec *frames = selection_frames(selection, (uint32_t)event->stack);
        key.label =
            frame_label(selection->profile, &frames->at[frames->count - 1], selection->query->group_by);
    }
    int64_t *bins = values_of(timeline, &key, event->value), given = 0;
    for (size_t bin = bins_at(&timeline->bins, event->time_ns),
                last = bins_at(&timeline->bins, event->time_ns + event->duration_ns);
         bins && bin <= last; bin++) {
        int64_t due = bin == last ? event->value
                                  : part_of(event->value, bins_end_ns(&timeline->bins, bin) - event->time_ns,
                                            event->duration_ns);
        bins[bin] += due - given;
        given = due;
    }
}

static void add_resident(void *context, uint32_t group, int64_t from_ns, int64_t to_ns, int64_t bytes)
{
    struct timeline *timeline = context;
    int64_t *bins = values_of(timeline, &(struct tally_key){.group = group}, 0);
    for (size_t bin = bins_at(&timeline->bins, from_ns); bins && bin <= bins_at(&timeline->bins, to_ns - 1);
         bin++)
        bins[bin] = MAX(bins[bin], bytes);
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
    bool by_frame = selection->query->group_by & FRAME_KEYS;
    selection_add_group_columns(selection, out);
    if (by_frame)
        table_add_frame_columns(out);
    table_add_column(out, "start_s", COLUMN_MOMENT);
    table_add_column(out, "end_s", COLUMN_MOMENT);
    table_add_column(out, "value", selection->query->metric == METRIC_RSS ? COLUMN_BYTES : COLUMN_SECONDS);

    SCOPED(drop_vec) VEC(struct tally_entry *) ranked = {0};
    vec_each (series, &timeline->series.entries)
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
    vec_fini(&timeline->values);
}

bool view_timeline(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    if (query->metric == METRIC_COUNTER)
        return view_counters(selection, out, err);
    if (query->metric == METRIC_RSS && (query->group_by | query_filtered_keys(query)) &
                                           (FRAME_KEYS | RANGE_KEYS | 1 << KEY_THREAD | 1 << KEY_TID))
        return error_wrong_call(
            err, "resident size belongs to a process; filter and group it by process, pid, rank or host");
    SCOPED(timeline_fini)
    struct timeline timeline = {.selection = selection, .bins = bins_for(selection)};
    if (!(query->metric == METRIC_RSS
              ? resident_scan(selection, add_resident, &timeline, err)
              : selection_scan(selection, selection_kinds_of_metric(selection), add_cpu, &timeline, err)))
        return false;
    if (timeline.too_large)
        return bins_refuse(err);
    put_rows(&timeline, out);
    return true;
}
