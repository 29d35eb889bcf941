#include "analysis/sql/event_cells.h"

enum { FUNCTION_KEYS = 1 << KEY_FUNCTION | 1 << KEY_PACKAGE };

static void add_frames(struct event_cells *cells, uint32_t id, const frame_vec *frames)
{
    struct inserts *row = cells->stack_rows;
    for (size_t depth = 0; row->statement && depth < frames->count; depth++) {
        struct frame_label label = frame_label(cells->selection->result, &frames->at[depth], FRAME_KEYS);
        inserts_number(row, id);
        inserts_number(row, (int64_t)depth);
        inserts_text(row, label.function);
        inserts_text(row, label.module);
        inserts_text(row, label.file);
        inserts_number(row, label.line);
        inserts_text(row, label.kind);
        inserts_number(row, depth + 1 == frames->count);
        inserts_text(row, label.package);
    }
}

const struct shown_stack *event_cells_stack(struct event_cells *cells, stack_id stack)
{
    struct selection *selection = cells->selection;
    struct shown_stack *shown = vec_slot(&cells->stacks, (size_t)stack);
    if (shown->id)
        return shown;
    bool added;
    const frame_vec *frames = selection_frames(selection, (uint32_t)stack);
    shown->id = intern(&cells->distinct_stacks, frames->at, frames->count * sizeof *frames->at, &added);
    shown->leaf = frame_label(selection->result, &frames->at[frames->count - 1], FUNCTION_KEYS);
    if (added)
        add_frames(cells, shown->id, frames);
    shown->user_frame =
        frame_label(selection->result, selection_user_frame(selection, (uint32_t)stack), FUNCTION_KEYS);
    return shown;
}

void event_cells_begin_row(struct event_cells *cells, struct inserts *row, const struct event *event,
                           enum named_frame named)
{
    const struct result *result = cells->selection->result;
    const struct shown_stack *stack = event_cells_stack(cells, event->stack);
    const struct frame_label *frame = named == NAME_LEAF ? &stack->leaf : &stack->user_frame;
    // An event's context names the innermost range that was open around it, and is 0 if none was.
    const struct result_range *range = &result->ranges.at[result->contexts.at[event->context].range];
    inserts_seconds(row, event->time_ns);
    event_cells_thread(row, result, event->thread);
    inserts_number(row, stack->id);
    inserts_text(row, frame->function);
    inserts_text(row, frame->module);
    inserts_text(row, event->context ? range->name : NULL);
    inserts_text(row, event->context ? range->domain : NULL);
    cells->package = frame->package;
}

void event_cells_end_row(const struct event_cells *cells, struct inserts *row)
{
    inserts_text(row, cells->package);
}

void event_cells_fini(struct event_cells *cells)
{
    interner_fini(&cells->distinct_stacks);
    vec_fini(&cells->stacks);
}

void event_cells_thread(struct inserts *row, const struct result *result, thread_id thread)
{
    const struct result_thread *found = &result->threads.at[thread];
    inserts_number(row, result->processes.at[found->process].pid);
    inserts_number(row, found->tid);
    inserts_text(row, found->name);
}

void event_cells_object(struct inserts *row, const struct result *result, object_id object)
{
    const struct result_object *found = &result->objects.at[object];
    bool has_name = found->name && *found->name;
    inserts_text(row, has_name ? found->name : found->type);
}

void event_cells_payload(struct inserts *row, struct result *result, int64_t type, int64_t payload)
{
    bool exceeds_sql_integer = type == PAYLOAD_UNSIGNED && payload < 0;
    if (type == PAYLOAD_JSON)
        inserts_json_payload(row, result, type, payload);
    else if (type == PAYLOAD_DOUBLE || exceeds_sql_integer)
        inserts_real(row, payload_number_value(type, payload));
    else
        inserts_number_if(row, type != PAYLOAD_NONE, payload);
}
