// `plait report top-down` and `bottom-up`: the call tree of the events that the user's filters keep, from the
// roots or from the leaves.
//
// Idle time is the waits of threads that had nothing to do, and `weight` is the total without it. `node` is a
// hash of the path to a row, by which the web viewer asks for its subtree.
#include "analysis/engine/call_tree.h"
#include "analysis/engine/nodes.h"
#include "analysis/views/views.h"
#include "common/base/alloc.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.name = "depth", .heading = "depth", .type = COLUMN_NUMBER},
    {.name = "self", .heading = "self", .type = COLUMN_METRIC},
    {.name = "total", .heading = "total", .type = COLUMN_METRIC},
    {.name = "idle_self", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "idle_total", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "weight", .type = COLUMN_METRIC, .internal = true},
    {.name = "children", .type = COLUMN_COUNT, .internal = true},
    {.name = "node", .type = COLUMN_HASH, .internal = true},
};

struct placed {
    uint64_t node;
    int64_t depth, children;
    uint32_t row;
};

static bool build_tree(struct selection *selection, enum anchor anchor, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    SCOPED(tally_fini) struct tally tally = {0};
    call_tree_build(selection, &selection->buckets, anchor, NULL, &tally);
    SCOPED(drop_memory) struct placed *places = alloc_zeroed(tally.entries.count + 1, sizeof *places);
    // Each entry of the tally is a node. Its `key.place` is its parent's index plus one, or 0 for a root.
    vec_each (node, &tally.entries)
        places[node->key.place].children++;

    out->ranked_by = "weight";
    vec_each (node, &tally.entries) {
        const struct placed *parent = &places[node->key.place];
        struct placed *place = &places[node - tally.entries.at + 1];
        place->depth = node->key.place ? parent->depth + 1 : 0;
        if (query->levels && place->depth >= query->levels)
            continue;
        place->node = node_below(node->key.place ? parent->node
                                 : query->node   ? query->node
                                                 : node_of_group(node->key.group),
                                 &node->key.label);
        place->row = table_add_row(out, parent->row, node->key.group);
        selection_put_group(selection, out, node->key.group);
        table_put_label(out, &node->key.label);
        const int64_t numbers[] = {place->depth,    node->self,          node->total,
                                   node->idle_self, node->idle_total,    node->total - node->idle_total,
                                   place->children, (int64_t)place->node};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            table_put_number(out, numbers[i]);
    }
    bool sorted = table_sort(out, "total", err);
    if (selection->totals.idle_ns)
        table_rank(out, "weight");
    return sorted;
}

static bool add_top_down_rows(struct selection *selection, struct table *out, struct error *err)
{
    return build_tree(selection, ANCHOR_ROOT, out, err);
}

static bool add_bottom_up_rows(struct selection *selection, struct table *out, struct error *err)
{
    return build_tree(selection, ANCHOR_LEAF, out, err);
}

static void choose_top_down_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct shown_column shown[] = {
        {.name = "total", .style = STYLE_STRONG},
        {.name = "weight", .as = AS_SHARE, .whole = layout_busy_total(rows->selection)},
        {.name = "self"},
        {.as = AS_FUNCTION},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static void choose_bottom_up_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    bool is_bytes = metric_is_bytes(rows->selection->query->metric);
    const struct shown_column shown[] = {
        {.name = "total", .heading = is_bytes ? "size" : "time", .style = STYLE_STRONG},
        {.name = "weight", .as = AS_SHARE, .whole = layout_busy_total(rows->selection)},
        {.as = AS_FUNCTION, .heading = "function, then its callers"},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout top_down_layout = {
    .choose_columns = choose_top_down_columns,
    .usual_rows = 40,
    .noun = "row",
};

static const struct layout bottom_up_layout = {
    .choose_columns = choose_bottom_up_columns,
    .usual_rows = 40,
    .noun = "row",
};

const struct view top_down_view = {
    .name = "top-down",
    .summary = "the call tree, from the roots",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_top_down_rows,
    .layout = &top_down_layout,
};

const struct view bottom_up_view = {
    .name = "bottom-up",
    .summary = "the call tree, from the hottest functions to their callers",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_bottom_up_rows,
    .layout = &bottom_up_layout,
};
