#include "output/export/speedscope.h"

#include <inttypes.h>

#include "common/base/json_text.h"

static int compare_groups(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->stack, b->stack);
}

static void write_stack(struct selection *selection, uint32_t stack, struct interner *frames, buffer *out)
{
    const char *comma = "";
    buffer_add_text(out, "[");
    vec_each (frame, selection_frames(selection, stack)) {
        struct frame_label label = frame_label(selection->result, frame, selection->query->group_by);
        buffer_printf(out, "%s%" PRIu32, comma, intern(frames, &label, sizeof label, NULL) - 1);
        comma = ",";
    }
    buffer_add_text(out, "]");
}

// Of the buckets from `first` to before `end`.
static void write_result(struct selection *selection, const struct bucket *first, const struct bucket *end,
                         struct interner *frames, struct outlet *outlet)
{
    SCOPED(table_fini) struct table title = {0};
    selection_add_group_columns(selection, &title);
    table_add_row(&title, 0, 0);
    selection_put_group(selection, &title, first->group);
    buffer *out = &outlet->pending;
    buffer_printf(out, "{\"type\": \"sampled\", \"unit\": \"%s\", \"name\": ",
                  metric_is_bytes(selection->query->metric) ? "bytes" : "nanoseconds");
    json_add_string(out, table_text(&title, 0, "group"));
    buffer_add_text(out, ",\n\"samples\": [");
    for (const struct bucket *bucket = first; bucket < end; bucket++) {
        buffer_add_text(out, bucket == first ? "" : ",");
        write_stack(selection, bucket->stack, frames, out);
        outlet_flow(outlet);
    }
    int64_t sum = 0;
    buffer_add_text(out, "],\n\"weights\": [");
    for (const struct bucket *bucket = first; bucket < end; bucket++) {
        buffer_printf(out, "%s%" PRId64, bucket == first ? "" : ",", bucket->value);
        sum += bucket->value;
        outlet_flow(outlet);
    }
    buffer_printf(out, "],\n\"startValue\": 0, \"endValue\": %" PRId64 "}", sum);
}

static void write_frames(const struct interner *frames, struct outlet *outlet)
{
    buffer *out = &outlet->pending;
    for (uint32_t id = 1; id <= frames->entries.count; id++) {
        const struct frame_label *label = interned_at(frames, id).bytes;
        buffer_printf(out, "%s\n{\"name\": ", id > 1 ? "," : "");
        json_add_string(out, frame_label_name(label));
        json_add_string(json_member(out, "file"), *label->file ? label->file : label->module);
        if (label->line > 0)
            buffer_printf(json_member(out, "line"), "%d", label->line);
        buffer_add_text(out, "}");
        outlet_flow(outlet);
    }
}

bool speedscope_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    SCOPED(interner_fini) struct interner frames = {0};
    buffer *out = &outlet->pending;
    if (!selection->buckets.count)
        return error_set(err, "nothing is selected, and speedscope cannot open an empty profile");
    buffer_add_text(out, "{\"$schema\": \"https://www.speedscope.app/file-format-schema.json\", "
                         "\"exporter\": \"plait@" PLAIT_VERSION "\", \"name\": ");
    json_add_string(out, selection->result->command);
    buffer_add_text(out, ",\n\"profiles\": [\n");
    vec_sort(&selection->buckets, compare_groups);
    const struct bucket *first = selection->buckets.at, *end = first + selection->buckets.count;
    for (const struct bucket *next = first + 1; next <= end; next++) {
        if (next < end && next->group == first->group)
            continue;
        write_result(selection, first, next, &frames, outlet);
        buffer_add_text(out, next < end ? ",\n" : "],\n\"shared\": {\"frames\": [");
        first = next;
    }
    write_frames(&frames, outlet);
    buffer_add_text(out, "]}}\n");
    return true;
}
