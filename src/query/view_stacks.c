#include "query/views.h"

#include "base/text.h"
#include "query/nodes.h"

static bool leads_through(const struct selection *selection, const frame_vec *frames)
{
    const struct query *query = selection->query;
    if (!query->through)
        return true;
    vec_each (frame, frames) {
        const struct profile_function *function = frame_function(selection->profile, frame);
        const char *const *files = selection->profile->files.at;
        if (text_matches(query->through, function->name) &&
            (!query->through_file || query_path_matches(query->through_file, files[function->file]) ||
             query_path_matches(query->through_file, files[frame->file])))
            return true;
    }
    return false;
}

bool view_matches(struct selection *selection, struct table *out, struct error *err)
{
    (void)err;
    int64_t sum = 0;
    vec_each (bucket, &selection->buckets)
        sum += leads_through(selection, selection_frames(selection, bucket->stack)) ? bucket->value : 0;
    table_add_column(out, "value", selection_value_type(selection));
    table_add_row(out, 0, 0);
    table_put_number(out, sum);
    return true;
}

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
        if (!leads_through(selection, frames) ||
            !node_is_on(selection, frames, bucket->group, query->anchor, &(size_t){0}))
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
