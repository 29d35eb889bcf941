// `plait report stacks`: whole call stacks, one to a row.
//
// It reads the selection's buckets, which are the sums by stack and by group of --group-by of the events that
// the user's filters keep. Idle time is the waits of threads that had nothing to do, and `weight` is the
// value without it. The web viewer may ask only for the stacks through one node of a call tree.
#include "analysis/engine/nodes.h"
#include "analysis/views/matches.h"
#include "analysis/views/views.h"
#include "common/base/hash.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    {.name = "frames", .heading = "stack", .type = COLUMN_FRAMES},
    {.name = "value", .heading = "total", .type = COLUMN_METRIC},
    {.name = "idle_value", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "weight", .type = COLUMN_METRIC, .internal = true},
};

typedef VEC(struct frame_label) label_vec;

static void label_frames(const struct selection *selection, const frame_vec *frames, label_vec *out)
{
    const struct query *query = selection->query;
    unsigned keys = query->group_by & FRAME_KEYS && !query->node ? query->group_by : 1U << KEY_LINE;
    out->count = 0;
    vec_each (frame, frames) {
        struct frame_label label = frame_label(selection->result, frame, keys);
        if (!out->count || !node_continues(&label, &out->at[out->count - 1]))
            vec_push(out, label);
    }
}

// Joins the buckets that would read the same.
static void find_distinct(struct selection *selection, bucket_vec *out)
{
    SCOPED(idmap_fini) struct idmap places = {0};
    SCOPED(drop_vec) label_vec labels = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        if (!stack_matches(selection, frames) ||
            !node_is_on_stack(selection, frames, bucket->group, selection->query->anchor, &(size_t){0}))
            continue;
        label_frames(selection, frames, &labels);
        uint64_t key = hash_bytes(hash_word(0, bucket->group), labels.at, labels.count * sizeof *labels.at);
        if (!idmap_get(&places, key)) {
            vec_push(out, {.group = bucket->group, .stack = bucket->stack});
            idmap_put(&places, key, (uint32_t)out->count);
        }
        struct bucket *sum = vec_slot(out, idmap_get(&places, key) - 1);
        sum->value += bucket->value;
        sum->idle += bucket->idle;
    }
}

static int compare_weights(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    int order = COMPARE(b->value - b->idle, a->value - a->idle);
    return order ? order : COMPARE(b->value, a->value);
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;

    SCOPED(drop_vec) bucket_vec distinct = {0};
    SCOPED(drop_vec) label_vec labels = {0};
    find_distinct(selection, &distinct);
    // Only the web viewer has a cache of stacks. For it, rows beyond the limit are never made.
    if (query->shown_stacks && !query->sort && selection->rows_wanted &&
        selection->rows_wanted < distinct.count) {
        vec_sort(&distinct, compare_weights);
        out->left_out = distinct.count - selection->rows_wanted;
        distinct.count = selection->rows_wanted;
    }
    vec_each (sum, &distinct) {
        label_frames(selection, selection_frames(selection, sum->stack), &labels);
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, sum->group);
        table_put_frames(out, labels.at, labels.count);
        table_put_number(out, sum->value);
        table_put_number(out, sum->idle);
        table_put_number(out, sum->value - sum->idle);
    }
    bool sorted = table_sort(out, "value", err);
    table_rank(out, "weight");
    return sorted;
}

static void style_as_leaf(struct shown_cell *cell)
{
    const struct cell *stack = table_cell(cell->table, cell->row, "frames");
    cell->style = layout_frame_style(&cell->table->frames.at[stack->first_frame + (size_t)stack->number - 1]);
}

// Each frame of a stack has a line of its own in the last two columns.
static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    bool is_bytes = metric_is_bytes(rows->selection->query->metric);
    const struct shown_column shown[] = {
        {.name = "value", .heading = is_bytes ? "size" : "time", .style = STYLE_STRONG},
        {.name = "weight",
         .as = AS_SHARE,
         .whole = layout_busy_total(rows->selection),
         .adjust = style_as_leaf},
        {.as = AS_FUNCTION, .heading = "stack, from its root"},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 8,
    .noun = "stack",
};

const struct view stacks_view = {
    .name = "stacks",
    .summary = "whole call stacks, the hottest first",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
