#include "output/export/speedscope.h"

#include "common/base/json_writer.h"

// A bucket holds the summed time or bytes of one stack in one group.
static int compare_groups(const void *left, const void *right)
{
    const struct bucket *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->stack, b->stack);
}

struct writer {
    struct selection *selection;
    struct outlet *outlet;
    struct json json;
    struct interner frames; // the file lists each frame once, and stacks refer to it by its index
};

static void write_stack(struct writer *writer, uint32_t stack)
{
    struct selection *selection = writer->selection;
    json_begin_array(&writer->json);
    vec_each (frame, selection_frames(selection, stack)) {
        struct frame_label label = frame_label(selection->result, frame, selection->query->group_by);
        uint32_t id = intern(&writer->frames, &label, sizeof label, NULL);
        json_integer(&writer->json, id - 1);
    }
    json_end(&writer->json);
}

// Writes the buckets from `first` to before `end`, which are those of one group.
static void write_profile(struct writer *writer, const struct bucket *first, const struct bucket *end)
{
    struct selection *selection = writer->selection;
    SCOPED(table_fini) struct table title = {0};
    selection_add_group_columns(selection, &title);
    table_add_row(&title, 0, 0);
    selection_put_group(selection, &title, first->group);

    struct json *json = &writer->json;
    json_new_line(json, 0);
    json_begin_object(json);
    json_string(json_key(json, "type"), "sampled");
    json_string(json_key(json, "unit"), metric_is_bytes(selection->query->metric) ? "bytes" : "nanoseconds");
    json_string(json_key(json, "name"), table_text(&title, 0, "group"));
    json_new_line(json, 0);
    json_begin_array(json_key(json, "samples"));
    for (const struct bucket *bucket = first; bucket < end; bucket++) {
        write_stack(writer, bucket->stack);
        outlet_flow(writer->outlet);
    }
    json_end(json);

    int64_t sum = 0;
    json_new_line(json, 0);
    json_begin_array(json_key(json, "weights"));
    for (const struct bucket *bucket = first; bucket < end; bucket++) {
        json_integer(json, bucket->value);
        sum += bucket->value;
        outlet_flow(writer->outlet);
    }
    json_end(json);
    json_new_line(json, 0);
    json_integer(json_key(json, "startValue"), 0);
    json_integer(json_key(json, "endValue"), sum);
    json_end(json);
}

static void write_profiles(struct writer *writer)
{
    struct selection *selection = writer->selection;
    vec_sort(&selection->buckets, compare_groups);
    const struct bucket *first = selection->buckets.at;
    const struct bucket *end = first + selection->buckets.count;
    json_begin_array(json_key(&writer->json, "profiles"));
    for (const struct bucket *next = first + 1; next <= end; next++) {
        if (next < end && next->group == first->group)
            continue;
        write_profile(writer, first, next);
        first = next;
    }
    json_end(&writer->json);
}

static void write_frames(struct writer *writer)
{
    struct json *json = &writer->json;
    json_begin_array(json_key(json, "frames"));
    for (uint32_t id = 1; id <= writer->frames.entries.count; id++) {
        const struct frame_label *label = interned_at(&writer->frames, id).bytes;
        json_new_line(json, 0);
        json_begin_object(json);
        json_string(json_key(json, "name"), frame_label_name(label));
        json_string(json_key(json, "file"), *label->file ? label->file : label->module);
        if (label->line > 0)
            json_integer(json_key(json, "line"), label->line);
        json_end(json);
        outlet_flow(writer->outlet);
    }
    json_end(json);
}

bool speedscope_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    if (!selection->buckets.count)
        return error_set(err, "nothing is selected, and speedscope cannot open an empty profile");
    struct writer writer = {.selection = selection, .outlet = outlet, .json.out = &outlet->pending};
    struct json *json = &writer.json;
    json_begin_object(json);
    json_string(json_key(json, "$schema"), "https://www.speedscope.app/file-format-schema.json");
    json_string(json_key(json, "exporter"), "plait@" PLAIT_VERSION);
    json_string(json_key(json, "name"), selection->result->command);
    json_new_line(json, 0);
    write_profiles(&writer);
    json_new_line(json, 0);
    json_begin_object(json_key(json, "shared"));
    write_frames(&writer);
    json_end(json);
    json_end(json);
    buffer_add_text(json->out, "\n");
    interner_fini(&writer.frames);
    return true;
}
