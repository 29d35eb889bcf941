#include "query/views.h"

#include "query/nodes.h"

bool view_stacks(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    unsigned keys = query->group_by & FRAME_KEYS && !query->node ? query->group_by : 1U << KEY_LINE;
    selection_add_group_columns(selection, out);
    table_add_column(out, "frames", COLUMN_FRAMES);
    table_add_column(out, "value", selection_value_type(selection));
    table_add_internal_column(out, "weight", selection_value_type(selection));

    SCOPED(interner_fini) struct interner distinct = {0};
    SCOPED(drop_vec) VEC(struct frame_label) labels = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        if (!node_is_on(selection, frames, bucket->group, query->anchor, &(size_t){0}))
            continue;
        labels.count = 0;
        vec_push(&labels, {.line = (int32_t)bucket->group}); // only to tell groups apart
        vec_each (frame, frames) {
            struct frame_label label = frame_label(selection->profile, frame, keys);
            if (*label.function || memcmp(&label, &labels.at[labels.count - 1], sizeof label) != 0)
                vec_push(&labels, label);
        }
        bool added;
        uint32_t id = intern(&distinct, labels.at, labels.count * sizeof *labels.at, &added);
        if (added) {
            table_add_row(out, 0, 0);
            selection_put_group(selection, out, bucket->group);
            table_put_frames(out, labels.at + 1, labels.count - 1);
            table_put_number(out, 0);
            table_put_number(out, 0);
        }
        out->cells.at[id * out->columns.count - 2].number += bucket->value;
        out->cells.at[id * out->columns.count - 1].number += bucket->value - bucket->idle;
    }
    bool sorted = table_sort(out, "value", err);
    table_rank(out, "weight");
    return sorted;
}
