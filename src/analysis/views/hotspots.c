// `plait report hotspots`, the flat profile: a row for each function, with its self and total time.
//
// It reads the selection's buckets, which are the sums by stack and by group of --group-by of the events that
// the user's filters keep. Idle time is the waits of threads that had nothing to do, and `weight` is the self
// time without it. `node` is a hash by which the web viewer names a row's frame.
#include "analysis/engine/nodes.h"
#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.name = "self", .heading = "self", .type = COLUMN_METRIC},
    {.name = "total", .heading = "total", .type = COLUMN_METRIC},
    {.name = "samples", .heading = "samples", .type = COLUMN_COUNT},
    {.name = "idle_self", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "idle_total", .type = COLUMN_SECONDS, .is_idle_time = true},
    {.name = "weight", .type = COLUMN_METRIC, .internal = true},
    {.name = "node", .type = COLUMN_HASH, .internal = true},
};

// A cache, for one function, of the tally entry that its last frame went to. `place` is the index plus one.
struct last_entry {
    struct result_frame frame;
    group_id group;
    uint32_t place;
};

static struct tally_entry *find_entry(const struct selection *selection, struct tally *tally,
                                      struct last_entry *last, const struct result_frame *frame,
                                      group_id group)
{
    unsigned keys = selection->query->group_by;
    bool is_elsewhere = keys & (1U << KEY_LINE | 1U << KEY_FILE) &&
                        (last->frame.file != frame->file || last->frame.line != frame->line);
    if (!last->place || last->group != group || is_elsewhere) {
        struct tally_key key = {.label = frame_label(selection->result, frame, keys), .group = group};
        const struct tally_entry *entry = tally_find(tally, &key);
        *last = (struct last_entry){*frame, group, (uint32_t)(entry - tally->entries.at) + 1};
    }
    return &tally->entries.at[last->place - 1];
}

static void tally_by_frame(struct selection *selection, struct tally *out)
{
    SCOPED(drop_vec) VEC(struct last_entry) by_function = {0};
    vec_each (bucket, &selection->buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        // A wait is the self time of the function that waits.
        size_t leaf = frames_before_wait(&selection->expander, frames) - 1;
        for (size_t i = 0; i <= leaf; i++) {
            struct last_entry *last = vec_slot(&by_function, frames->at[i].function);
            tally_add(find_entry(selection, out, last, &frames->at[i], bucket->group), bucket, i == leaf);
        }
    }
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    unsigned keys = selection->query->group_by;
    SCOPED(tally_fini) struct tally tally = {0};
    if (!keys || keys & FRAME_KEYS)
        tally_by_frame(selection, &tally);
    else
        tally_by_group(&selection->buckets, &tally);

    vec_each (entry, &tally.entries) {
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, entry->key.group);
        table_put_label(out, &entry->key.label);
        table_put_number(out, entry->self);
        table_put_number(out, entry->total);
        table_put_number(out, entry->samples);
        table_put_number(out, entry->idle_self);
        table_put_number(out, entry->idle_total);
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

static void dim_if_mostly_idle(struct shown_cell *cell)
{
    if (shown_cell_number(cell, "weight") < shown_cell_number(cell, "self") / 2)
        cell->style = STYLE_FAINT;
}

// For example "thread, range". It lasts as long as the result.
static const char *group_heading(const struct selection *selection)
{
    SCOPED(drop_vec) buffer keys = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++)
        if (selection->query->group_by & 1U << key)
            buffer_printf(&keys, "%s%s", keys.count ? ", " : "", key_names[key]);
    return intern_text(&selection->result->texts, buffer_text(&keys));
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct query *query = rows->selection->query;
    bool by_total = query->sort && strcmp(query->sort, "total") == 0;
    const char *first = by_total ? "total" : "self";
    const char *idle_part = by_total ? "idle_total" : "idle_self";
    const struct shown_column shown[] = {
        {.name = first, .style = STYLE_STRONG, .adjust = dim_if_mostly_idle},
        {.name = first, .as = AS_SHARE, .minus = idle_part, .whole = layout_busy_total(rows->selection)},
        {.name = by_total ? "self" : "total"},
        {.name = "group", .heading = group_heading(rows->selection)},
        {.as = AS_FUNCTION, .heading = layout_frame_heading(query)},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
};

const struct view hotspots_view = {
    .name = "hotspots",
    .summary = "functions by the time spent in them",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
};
