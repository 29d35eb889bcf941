#include "analysis/engine/function_choice.h"
#include "analysis/engine/nodes.h"
#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

enum relation { CALLER, CALLEE, RELATION_COUNT };

bool view_callers(struct selection *selection, struct table *out, struct error *err)
{
    static const char *const relation_names[RELATION_COUNT] = {"caller", "callee"};
    if (!selection->query->function)
        return error_wrong_call(err, "the callers view needs --function NAME");
    SCOPED(drop_memory) bool *chosen = NULL;
    if (!function_choice(selection, &chosen, err))
        return false;

    SCOPED(tally_fini) struct tally tally = {0}, own = {0};
    unsigned keys = selection->query->group_by;
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        for (size_t i = 0; i < frames->count; i++) {
            if (!chosen[frames->at[i].function])
                continue;
            bool is_leaf = i + 1 == frames->count;
            tally_count(&own, &(struct tally_key){.group = bucket->group}, bucket, is_leaf);
            if (i > 0)
                tally_count(&tally,
                            &(struct tally_key){frame_label(selection->result, &frames->at[i - 1], keys),
                                                bucket->group, CALLER},
                            bucket, false);
            if (!is_leaf)
                tally_count(&tally,
                            &(struct tally_key){frame_label(selection->result, &frames->at[i + 1], keys),
                                                bucket->group, CALLEE},
                            bucket, false);
        }
    }

    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    table_add_column(out, "relation", COLUMN_TEXT);
    table_add_column(out, "total", selection_value_type(selection));
    tally_add_idle_column(selection, out, "idle_total");
    table_add_internal_column(out, "own_self", selection_value_type(selection));
    table_add_internal_column(out, "own_total", selection_value_type(selection));
    table_add_internal_column(out, "node", COLUMN_HASH);
    out->ranked_by = "total";
    vec_each (entry, &tally.entries) {
        const struct tally_entry *function = tally_find(&own, &(struct tally_key){.group = entry->key.group});
        table_add_row(out, 0, entry->key.group * RELATION_COUNT + entry->key.place);
        selection_put_group(selection, out, entry->key.group);
        table_put_label(out, &entry->key.label);
        table_put_text(out, relation_names[entry->key.place]);
        table_put_number(out, entry->total);
        table_put_number(out, entry->idle_total);
        table_put_number(out, function->self);
        table_put_number(out, function->total);
        table_put_number(out, (int64_t)node_below(node_of_group(entry->key.group), &entry->key.label));
    }
    return table_sort(out, "total", err);
}
