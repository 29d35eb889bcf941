// `plait report callers`: the direct callers and callees of one function.
//
// It reads the selection's buckets, which are the sums by stack and by group of --group-by of the events that
// the user's filters keep. Idle time is the waits of threads that had nothing to do. The column `node` is a
// hash by which the web viewer names a row's frame.
#include "analysis/engine/function_choice.h"
#include "analysis/engine/nodes.h"
#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.name = "relation", .heading = "relation", .type = COLUMN_TEXT},
    {.name = "total", .heading = "total", .type = COLUMN_METRIC},
    {.name = "idle_total", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "own_self", .type = COLUMN_METRIC, .internal = true},
    {.name = "own_total", .type = COLUMN_METRIC, .internal = true},
    {.name = "node", .type = COLUMN_HASH, .internal = true},
};

enum relation { CALLER, CALLEE, RELATION_COUNT };

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    static const char *const relation_names[RELATION_COUNT] = {"caller", "callee"};
    if (!selection->query->function)
        return error_wrong_call(err, "the callers view needs --function NAME");
    SCOPED(drop_memory) bool *chosen = NULL;
    if (!function_choice(selection, &chosen, err))
        return false;

    SCOPED(tally_fini) struct tally tally = {0}, own = {0}; // `own` sums the chosen function itself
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

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct shown_column shown[] = {
        {.name = "total", .style = STYLE_STRONG},
        {.name = "total", .as = AS_SHARE, .minus = "idle_total", .whole = layout_busy_total(rows->selection)},
        {.as = AS_FUNCTION},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
};

const struct view callers_view = {
    .name = "callers",
    .summary = "who calls --function, and what it calls",
    .options = TAKES_FUNCTION,
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
