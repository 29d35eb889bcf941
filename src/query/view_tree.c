#include "query/tally.h"
#include "query/views.h"

static bool build_tree(struct selection *selection, bool from_leaves, struct table *out, struct error *err)
{
    SCOPED(tally_fini) struct tally tally = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        struct tally_entry *node = NULL;
        for (size_t step = 0; step < frames->count; step++) {
            size_t i = from_leaves ? frames->count - 1 - step : step;
            struct tally_key key = {
                frame_label(selection->profile, &frames->at[i], selection->query->group_by), bucket->group,
                node ? (uint32_t)(node - tally.entries.at) + 1 : 0};
            // By module or by file, calls that stay inside one make a single node.
            if (node && !*key.label.function && memcmp(&key.label, &node->key.label, sizeof key.label) == 0)
                key = node->key;
            node = tally_count(&tally, &key, bucket, i + 1 == frames->count);
        }
    }

    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    table_add_column(out, "depth", COLUMN_NUMBER);
    table_add_column(out, "self", selection_value_type(selection));
    table_add_column(out, "total", selection_value_type(selection));
    table_add_internal_column(out, "weight", selection_value_type(selection));
    out->ranked_by = "weight";
    vec_each (node, &tally.entries) {
        uint32_t parent = node->key.place;
        int64_t depth = parent ? table_number(out, parent - 1, "depth") + 1 : 0;
        table_add_row(out, parent, node->key.group);
        selection_put_group(selection, out, node->key.group);
        table_put_label(out, &node->key.label);
        table_put_number(out, depth);
        table_put_number(out, node->self);
        table_put_number(out, node->total);
        table_put_number(out, node->total - node->idle_total);
    }
    bool sorted = table_sort(out, "total", err);
    if (selection->totals.idle_ns)
        table_rank(out, "weight");
    return sorted;
}

bool view_top_down(struct selection *selection, struct table *out, struct error *err)
{
    return build_tree(selection, false, out, err);
}

bool view_bottom_up(struct selection *selection, struct table *out, struct error *err)
{
    return build_tree(selection, true, out, err);
}
