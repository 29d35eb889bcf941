// `plait report gil`: whose code held the GIL, and how long other threads waited for it meanwhile. Time
// counts for the innermost frame of the user's own code, in the events that the user's filters keep.
#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

static const struct view_column columns[] = {
    GROUP_COLUMNS,
    FRAME_COLUMNS,
    {.name = "held_s", .heading = "held", .type = COLUMN_SECONDS},
    {.name = "blocked_others_s", .heading = "others waited", .type = COLUMN_SECONDS},
};

struct holding {
    struct selection *selection;
    struct tally tally; // `self` is the time held, and `total` that which others waited
};

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct holding *holding = context;
    struct selection *selection = holding->selection;
    struct tally_key key = {frame_label(selection->result,
                                        selection_user_frame(selection, (stack_id)event->stack),
                                        selection->query->group_by),
                            groups_of_event(&selection->groups, event), 0};
    struct tally_entry *entry = tally_find(&holding->tally, &key);
    *(kind == EVENT_GIL_HELD ? &entry->self : &entry->total) += event->value;
}

static bool add_rows(struct selection *selection, struct table *out, struct error *err)
{
    struct holding holding = {.selection = selection};
    bool scanned =
        selection_needs_waits(selection, err) &&
        selection_scan(selection, 1 << EVENT_GIL_HELD | 1 << EVENT_GIL_BLOCKED, add_event, &holding, err);
    vec_each (entry, &holding.tally.entries) {
        table_add_row(out, 0, 0);
        selection_put_group(selection, out, entry->key.group);
        table_put_label(out, &entry->key.label);
        table_put_number(out, entry->self);
        table_put_number(out, entry->total);
    }
    tally_fini(&holding.tally);
    return scanned && table_sort(out, "held_s", err) && table_sort(out, "blocked_others_s", err);
}

static void choose_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    (void)rows;
    const struct shown_column shown[] = {
        {.name = "blocked_others_s", .style = STYLE_STRONG},
        {.name = "held_s"},
        {.name = "group"},
        {.as = AS_FUNCTION},
        {.as = AS_PLACE},
    };
    layout_show(out, shown, COUNT_OF(shown));
}

static const struct layout layout = {
    .choose_columns = choose_columns,
    .usual_rows = 20,
    .noun = "row",
};

const struct view gil_view = {
    .name = "gil",
    .summary = "functions by how long they held the GIL, and kept others waiting",
    .columns = columns,
    .column_count = COUNT_OF(columns),
    .add_rows = add_rows,
    .layout = &layout,
    .if_empty = "no thread held a GIL",
};
