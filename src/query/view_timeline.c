#include "base/clock.h"
#include "base/numbers.h"
#include "query/resident.h"
#include "query/tally.h"
#include "query/views.h"

enum { USUAL_BINS = 60, MOST_CELLS = 10000000 };

struct timeline {
    struct selection *selection;
    int64_t bin_ns;
    size_t bin_count;
    struct tally series;
    VEC(int64_t) values; // each series' bins in turn
    bool too_large;
};

// A round width that gives enough samples to a bin.
static int64_t usual_bin_ns(const struct selection *selection)
{
    int64_t least_ns = MAX((selection->totals.to_ns - selection->totals.from_ns) / USUAL_BINS,
                           5 * selection->profile->interval_ns);
    for (int64_t power = MILLISECOND;; power *= 10)
        for (int64_t factor = 1; factor <= 5; factor = factor == 1 ? 2 : factor + 3)
            if (factor * power >= least_ns)
                return factor * power;
}

// NULL if there would be too many.
static int64_t *bins_of(struct timeline *timeline, const struct tally_key *key, int64_t value)
{
    struct tally_entry *series = tally_find(&timeline->series, key);
    series->total += value;
    size_t first = (size_t)(series - timeline->series.entries.at) * timeline->bin_count;
    timeline->too_large |= first + timeline->bin_count > MOST_CELLS;
    return timeline->too_large
               ? NULL
               : vec_slot(&timeline->values, first + timeline->bin_count - 1) - (timeline->bin_count - 1);
}

static size_t bin_at(const struct timeline *timeline, int64_t time_ns)
{
    return MIN((size_t)(MAX(time_ns - timeline->selection->totals.from_ns, 0) / timeline->bin_ns),
               timeline->bin_count - 1);
}

static int64_t bin_end_ns(const struct timeline *timeline, size_t bin)
{
    const struct totals *totals = &timeline->selection->totals;
    return MIN(totals->from_ns + (int64_t)(bin + 1) * timeline->bin_ns, totals->to_ns);
}

static void add_cpu(void *context, const struct event *event, enum event_kind kind)
{
    (void)kind;
    struct timeline *timeline = context;
    struct selection *selection = timeline->selection;
    struct tally_key key = {.group = selection->thread_groups.at[event->thread]};
    if (selection->query->group_by & FRAME_KEYS) {
        const frame_vec *frames = selection_frames(selection, (uint32_t)event->stack);
        key.label =
            frame_label(selection->profile, &frames->at[frames->count - 1], selection->query->group_by);
    }
    int64_t *bins = bins_of(timeline, &key, event->value), given = 0;
    for (size_t bin = bin_at(timeline, event->time_ns),
                last = bin_at(timeline, event->time_ns + event->duration_ns);
         bins && bin <= last; bin++) {
        int64_t due = bin == last
                          ? event->value
                          : (int64_t)((__int128)event->value * (bin_end_ns(timeline, bin) - event->time_ns) /
                                      event->duration_ns);
        bins[bin] += due - given;
        given = due;
    }
}

static void add_resident(void *context, uint32_t group, int64_t from_ns, int64_t to_ns, int64_t bytes)
{
    struct timeline *timeline = context;
    int64_t *bins = bins_of(timeline, &(struct tally_key){.group = group}, 0);
    for (size_t bin = bin_at(timeline, from_ns); bins && bin <= bin_at(timeline, to_ns - 1); bin++)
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
        for (size_t bin = 0; bin < timeline->bin_count; bin++) {
            table_add_row(out, 0, rank);
            selection_put_group(selection, out, series->key.group);
            if (by_frame)
                table_put_label(out, &series->key.label);
            table_put_number(out, selection->totals.from_ns + (int64_t)bin * timeline->bin_ns);
            table_put_number(out, bin_end_ns(timeline, bin));
            table_put_number(
                out, timeline->values
                         .at[(size_t)(series - timeline->series.entries.at) * timeline->bin_count + bin]);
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
    if (query->metric == METRIC_RSS &&
        (query->group_by | query_filtered_keys(query)) & (FRAME_KEYS | 1 << KEY_THREAD | 1 << KEY_TID))
        return error_wrong_call(
            err, "resident size belongs to a process; filter and group it by process, pid, rank or host");
    SCOPED(timeline_fini)
    struct timeline timeline = {.selection = selection,
                                .bin_ns = query->bin_ns ? query->bin_ns : usual_bin_ns(selection)};
    timeline.bin_count = (size_t)MAX(
        (selection->totals.to_ns - selection->totals.from_ns + timeline.bin_ns - 1) / timeline.bin_ns, 1);
    if (!(query->metric == METRIC_RSS ? resident_scan(selection, add_resident, &timeline, err)
                                      : selection_scan(selection, add_cpu, &timeline, err)))
        return false;
    if (timeline.too_large)
        return error_wrong_call(
            err, "that timeline would have over ten million rows; choose a wider --bin or a shorter --time");
    put_rows(&timeline, out);
    return true;
}
