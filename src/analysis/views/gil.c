#include "analysis/engine/tally.h"
#include "analysis/views/views.h"

struct holding {
    struct selection *selection;
    struct tally tally; // `self` is the time held, and `total` that which others waited
};

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct holding *holding = context;
    struct selection *selection = holding->selection;
    struct tally_key key = {frame_label(selection->result,
                                        selection_user_frame(selection, (uint32_t)event->stack),
                                        selection->query->group_by),
                            groups_of_event(&selection->groups, event), 0};
    struct tally_entry *entry = tally_find(&holding->tally, &key);
    *(kind == EVENT_GIL_HELD ? &entry->self : &entry->total) += event->value;
}

bool view_gil(struct selection *selection, struct table *out, struct error *err)
{
    struct holding holding = {.selection = selection};
    bool scanned =
        selection_needs_waits(selection, err) &&
        selection_scan(selection, 1 << EVENT_GIL_HELD | 1 << EVENT_GIL_BLOCKED, add_event, &holding, err);
    selection_add_group_columns(selection, out);
    table_add_frame_columns(out);
    table_add_column(out, "held_s", COLUMN_SECONDS);
    table_add_column(out, "blocked_others_s", COLUMN_SECONDS);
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
