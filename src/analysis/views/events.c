// `plait report events`: a row for each instance (single run) of an NVTX or ITT range, and for each mark,
// that the user's filters keep.
#include "analysis/measures/instance_rows.h"
#include "analysis/views/range_layout.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    {.add_shared = instance_add_columns},
};

enum { SLACK = 4096 };

// There may be tens of millions of instances, of which only the first few are wanted. So `kept` is sorted and
// cut back to `wanted` whenever it has grown to twice that, and beyond SLACK.
struct gathering {
    instance_vec kept;
    size_t count, wanted;
    int (*compare)(const void *left, const void *right);
    bool is_full;
};

static void keep_the_first(struct gathering *gathering)
{
    vec_sort(&gathering->kept, gathering->compare);
    gathering->kept.count = MIN(gathering->kept.count, gathering->wanted);
}

static void gather(void *context, const struct range_event *instance)
{
    struct gathering *gathering = context;
    gathering->count++;
    if (gathering->is_full && gathering->compare(instance, &gathering->kept.at[gathering->wanted - 1]) > 0)
        return;
    vec_push(&gathering->kept, *instance);
    if (gathering->kept.count / 2 > gathering->wanted && gathering->kept.count > SLACK) {
        keep_the_first(gathering);
        gathering->is_full = true;
    }
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    if (query->group_by || query_filtered_keys(query) & (FRAME_KEYS | 1U << KEY_TASK))
        return error_wrong_call(
            err, query->group_by ? "events lists single ranges; `plait report ranges` sums them by group"
                                 : "a range has no frames; filter events by range, domain, during, payload, "
                                   "thread or process");
    bool longest_first = query->sort && strcmp(query->sort, "duration_s") == 0;
    bool in_own_order = !query->sort || longest_first || strcmp(query->sort, "start_s") == 0;
    struct gathering gathering = {
        .wanted = in_own_order && selection->rows_wanted ? selection->rows_wanted : SIZE_MAX,
        .compare = longest_first ? instance_compare_durations : instance_compare_starts};
    bool scanned = selection_scan_ranges(selection, gather, &gathering, err);
    keep_the_first(&gathering);
    vec_each (instance, &gathering.kept)
        instance_add_row(out, selection->result, instance);
    out->left_out = gathering.count - gathering.kept.count;
    vec_fini(&gathering.kept);
    return scanned;
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    bool is_in_order_of_time = !rows->selection->query->sort;
    range_layout_choose_instance_columns(rows, is_in_order_of_time, out);
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 40,
    .noun = "event",
};

const struct view events_view = {
    .name = "events",
    .summary = "every range and mark, in the order of their beginnings",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .reads_ranges = true,
};
