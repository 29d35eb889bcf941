#include "query/nodes.h"
#include "query/tally.h"
#include "query/views.h"

bool view_hotspots(struct selection *selection, struct table *out, struct error *err)
{
    unsigned keys = selection->query->group_by;
    bool by_frame = !keys || keys & FRAME_KEYS;
    const struct frame_label no_frame = {"", "", "", "", 0, 0};
    SCOPED(tally_fini) struct tally tally = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        // A wait is the own time of the function that waits.
        size_t leaf = frames_before_wait(&selection->expander, frames) - 1;
        for (size_t i = by_frame ? 0 : leaf; i <= leaf; i++) {
            struct tally_key key = {by_frame ? frame_label(selection->profile, &frames->at[i], keys)
                                             : no_frame,
                                    bucket->group, 0};
            tally_count(&tally, &key, bucket, i == leaf);
        }
    }

    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    table_add_column(out, "self", selection_value_type(selection));
    table_add_column(out, "total", selection_value_type(selection));
    table_add_column(out, "samples", COLUMN_COUNT);
    table_add_internal_column(out, "weight", selection_value_type(selection));
    table_add_internal_column(out, "node", COLUMN_HASH);
    vec_each (entry, &tally.entries) {
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, entry->key.group);
        table_put_label(out, &entry->key.label);
        table_put_number(out, entry->self);
        table_put_number(out, entry->total);
        table_put_number(out, entry->samples);
        table_put_number(out, entry->self - entry->idle_self);
        table_put_number(out, (int64_t)node_below(node_of_group(entry->key.group), &entry->key.label));
    }
    (void)err;
    table_rank(out, "total");
    table_rank(out, "self");
    if (selection->totals.idle_ns)
        table_rank(out, "weight");
    return true;
}
