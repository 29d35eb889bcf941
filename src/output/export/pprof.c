#include "output/export/pprof.h"

#include <inttypes.h>

#include "analysis/views/views.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "output/export/protobuf.h"

// Field numbers from profile.proto. The first two enums are for the message Profile. The others are for
// ValueType, Sample, Label, the `id` of the next messages, Mapping, Location, Line and Function.
enum { SAMPLE_TYPE = 1, SAMPLE, MAPPING, LOCATION, FUNCTION, STRING };
enum { START = 9, DURATION, PERIOD_TYPE, PERIOD, COMMENT, DEFAULT_TYPE };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum { ID = 1 };
enum { MAPPING_FILE = 5, MAPPING_HAS_FUNCTIONS = 7, MAPPING_HAS_FILES, MAPPING_HAS_LINES };
enum { LOCATION_MAPPING = 2, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

enum { THE_MAPPING = 1 }; // the id of the single Mapping that is written

// Strings, functions and locations are written when they are first needed.
struct writer {
    struct outlet *outlet;
    struct interner strings, functions, locations;
    enum metric metrics[METRIC_COUNT];
    size_t metric_count;
};

static void writer_fini(struct writer *writer)
{
    interner_fini(&writer->strings);
    interner_fini(&writer->functions);
    interner_fini(&writer->locations);
}

// Returns the text's index in the profile's table of strings.
static uint64_t string_of(struct writer *writer, const char *text)
{
    bool added;
    uint32_t id = intern(&writer->strings, text, strlen(text), &added);
    if (added) {
        SCOPED(drop_vec) buffer harmless = {0};
        text_add_harmless(&harmless, text);
        protobuf_move_into(&writer->outlet->pending, STRING, &harmless);
    }
    return id - 1;
}

// Returns the id of the frame's Function. pprof merges functions that have the same name, so a Python
// function's name is prefixed with its module.
static uint32_t function_of(struct writer *writer, const struct frame_label *frame)
{
    bool is_python = strcmp(frame->kind, frame_kind_names[FRAME_PYTHON]) == 0;
    bool added;
    SCOPED(drop_memory)
    char *name = is_python && *frame->function && *frame->module
                     ? alloc_printf("%s.%s", frame->module, frame->function)
                     : alloc_text(frame_label_name(frame));
    uint64_t key[] = {string_of(writer, name), string_of(writer, *frame->file ? frame->file : frame->module)};
    uint32_t id = intern(&writer->functions, key, sizeof key, &added);
    if (added) {
        SCOPED(drop_vec) buffer function = {0};
        protobuf_add_number(&function, ID, id);
        protobuf_add_number(&function, FUNCTION_NAME, key[0]);
        protobuf_add_number(&function, FUNCTION_FILE, key[1]);
        protobuf_move_into(&writer->outlet->pending, FUNCTION, &function);
    }
    return id;
}

static uint32_t location_of(struct writer *writer, const struct frame_label *frame)
{
    bool added;
    uint32_t id = intern(&writer->locations, frame, sizeof *frame, &added);
    if (added) {
        SCOPED(drop_vec) buffer location = {0}, line = {0};
        protobuf_add_number(&line, LINE_FUNCTION, function_of(writer, frame));
        protobuf_add_number(&line, LINE_NUMBER, (uint64_t)MAX(frame->line, 0));
        protobuf_add_number(&location, ID, id);
        protobuf_add_number(&location, LOCATION_MAPPING, THE_MAPPING);
        protobuf_move_into(&location, LOCATION_LINE, &line);
        protobuf_move_into(&writer->outlet->pending, LOCATION, &location);
    }
    return id;
}

// Turns the columns that the row is grouped by, such as its thread and its NVTX range, into pprof labels.
static void add_labels(struct writer *writer, const struct table *table, size_t row, buffer *sample)
{
    SCOPED(drop_vec) buffer label = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++) {
        if (!table_has_column(table, key_names[key]))
            continue;
        const struct cell *cell = table_cell(table, row, key_names[key]);
        if (cell->absent || (cell->text && !*cell->text))
            continue;
        char number[24];
        snprintf(number, sizeof number, "%" PRId64, cell->number);
        protobuf_add_number(&label, LABEL_KEY, string_of(writer, key_names[key]));
        protobuf_add_number(&label, LABEL_TEXT, string_of(writer, cell->text ? cell->text : number));
        protobuf_move_into(sample, SAMPLE_LABEL, &label);
    }
}

static bool write_samples(struct writer *writer, struct selection *selection, struct error *err)
{
    SCOPED(table_fini) struct table table = {0};
    SCOPED(drop_vec) buffer sample = {0}, list = {0};
    if (!view_build(&stacks_view, selection, &table, err))
        return false;
    for (size_t row = 0; row < table.rows.count; row++) {
        const struct cell *frames = table_cell(&table, row, "frames");
        for (size_t i = (size_t)frames->number; i-- > 0;)
            protobuf_add_varint(&list, location_of(writer, &table.frames.at[frames->first_frame + i]));
        protobuf_move_into(&sample, SAMPLE_LOCATIONS, &list);
        uint64_t value = (uint64_t)table_number(&table, row, "value");
        for (size_t i = 0; i < writer->metric_count; i++)
            protobuf_add_varint(&list, writer->metrics[i] == selection->query->metric ? value : 0);
        protobuf_move_into(&sample, SAMPLE_VALUES, &list);
        add_labels(writer, &table, row, &sample);
        protobuf_move_into(&writer->outlet->pending, SAMPLE, &sample);
        outlet_flow(writer->outlet);
    }
    return true;
}

static void write_type(struct writer *writer, unsigned field, enum metric metric)
{
    SCOPED(drop_vec) buffer type = {0};
    protobuf_add_number(&type, TYPE_NAME, string_of(writer, metric_names[metric]));
    protobuf_add_number(&type, TYPE_UNIT,
                        string_of(writer, metric_is_bytes(metric) ? "bytes" : "nanoseconds"));
    protobuf_move_into(&writer->outlet->pending, field, &type);
}

static void write_heading(struct writer *writer, struct selection *selection)
{
    struct result *result = selection->result;
    const struct totals *totals = &selection->totals;
    buffer *out = &writer->outlet->pending;
    string_of(writer, "");
    for (size_t i = 0; i < writer->metric_count; i++)
        write_type(writer, SAMPLE_TYPE, writer->metrics[i]);
    write_type(writer, PERIOD_TYPE, METRIC_CPU);
    protobuf_add_number(out, PERIOD, (uint64_t)result->interval_ns);
    protobuf_add_number(out, DEFAULT_TYPE, string_of(writer, metric_names[selection->query->metric]));
    protobuf_add_number(out, START, (uint64_t)(result->start_unix_ns + totals->from_ns));
    protobuf_add_number(out, DURATION, (uint64_t)(totals->to_ns - totals->from_ns));
    protobuf_add_number(out, COMMENT, string_of(writer, result->command));
    vec_each (warning, &result->warnings)
        protobuf_add_number(out, COMMENT, string_of(writer, warning->message));
    // The mapping says that every address already has its name, so that pprof looks for no binary.
    SCOPED(drop_vec) buffer mapping = {0};
    protobuf_add_number(&mapping, ID, THE_MAPPING);
    protobuf_add_number(&mapping, MAPPING_FILE, string_of(writer, "plait"));
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        protobuf_add_number(&mapping, field, true);
    protobuf_move_into(out, MAPPING, &mapping);
}

// Whether the metric is exported even if --metric names another. `memory_interval` is 0 unless allocations
// were recorded. METRIC_TOUCHED counts only the allocated bytes whose pages the program used.
static bool is_always_exported(const struct result *result, enum metric metric)
{
    if (metric_is_bytes(metric))
        return metric != METRIC_TOUCHED && result->memory_interval;
    return metric == METRIC_CPU || (metric == METRIC_WAIT && result->has_waits);
}

bool pprof_write(struct selection *selection, struct outlet *outlet, struct error *err)
{
    SCOPED(writer_fini) struct writer writer = {.outlet = outlet};
    struct result *result = selection->result;
    for (enum metric metric = METRIC_CPU; metric_has_stacks(metric); metric++)
        if (metric == selection->query->metric || is_always_exported(result, metric))
            writer.metrics[writer.metric_count++] = metric;
    outlet_use_gzip(outlet);
    write_heading(&writer, selection);
    for (size_t i = 0; i < writer.metric_count; i++) {
        struct query query = *selection->query;
        query.metric = writer.metrics[i];
        query.group_by |=
            1U << KEY_THREAD | 1U << KEY_TID | 1U << KEY_PID | 1U << KEY_RANGE | 1U << KEY_DOMAIN;
        SCOPED(selection_fini) struct selection of_metric = {0};
        if (!selection_init(&of_metric, result, &query, err) || !write_samples(&writer, &of_metric, err))
            return false;
    }
    return true;
}
