#include "output/export/collapsed.h"

#include <inttypes.h>

#include "analysis/views/views.h"
#include "common/base/clock.h"
#include "common/base/text.h"

// The format cannot quote a ";" in a name, so that is written as \x3b.
static void add_name(buffer *out, const char *name)
{
    SCOPED(drop_vec) buffer printable = {0};
    text_add_printable(&printable, name);
    for (const char *next = printable.at; *next; next++) {
        if (*next == ';')
            buffer_add_text(out, "\\x3b");
        else
            buffer_add(out, next, 1);
    }
}

void collapsed_add_stack(buffer *out, const struct frame_label *frames, size_t count, bool with_lines)
{
    for (const struct frame_label *frame = frames; frame < frames + count; frame++) {
        buffer_add_text(out, frame == frames ? "" : ";");
        add_name(out, frame_label_name(frame));
        if (*frame->function && *frame->module) {
            buffer_add_text(out, " (");
            add_name(out, frame->module);
            if (with_lines && frame->line > 0)
                buffer_printf(out, ":%d", frame->line);
            buffer_add_text(out, ")");
        }
    }
}

bool collapsed_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    buffer *out = &outlet->pending;
    SCOPED(table_fini) struct table table = {0};
    if (!view_build(&stacks_view, selection, &table, err))
        return false;
    // Stacks that differ only in their lines become one.
    SCOPED(interner_fini) struct interner lines = {0};
    SCOPED(drop_vec) VEC(int64_t) values = {0};
    for (size_t row = 0; row < table.rows.count; row++) {
        const struct cell *frames = table_cell(&table, row, "frames");
        SCOPED(drop_vec) buffer line = {0};
        add_name(&line, table_text(&table, row, "group"));
        buffer_add_text(&line, line.count ? ";" : "");
        collapsed_add_stack(&line, table.frames.at + frames->first_frame, (size_t)frames->number,
                            selection->query->group_by & 1 << KEY_LINE);
        uint32_t id = intern(&lines, line.at, line.count, NULL);
        *vec_slot(&values, id) += table_number(&table, row, "value");
    }
    for (uint32_t id = 1; id < values.count; id++) {
        int64_t value = values.at[id];
        if (!metric_is_bytes(selection->query->metric))
            value = (value + MICROSECOND / 2) / MICROSECOND;
        buffer_printf(out, "%s %" PRId64 "\n", (const char *)interned_at(&lines, id).bytes, value);
        outlet_flow(outlet);
    }
    return true;
}
