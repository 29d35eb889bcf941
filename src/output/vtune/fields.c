#include "output/vtune/fields.h"

#include <inttypes.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

const char *const field_titles[FIELD_COUNT] = {
    [FIELD_FUNCTION] = "Function",
    [FIELD_SOURCE_FUNCTION] = "Source Function",
    [FIELD_CLASS] = "Class",
    [FIELD_MODULE] = "Module",
    [FIELD_MODULE_PATH] = "Module Path",
    [FIELD_FULL_NAME] = "Function (Full)",
    [FIELD_FILE] = "Source File",
    [FIELD_PATH] = "Source File Path",
    [FIELD_LINE] = "Source Line",
    [FIELD_ADDRESS] = "Start Address",
    [FIELD_SYNC_OBJECT] = "Sync Object",
    [FIELD_PROCESS] = "Process",
    [FIELD_THREAD] = "Thread",
    [FIELD_PID] = "PID",
    [FIELD_TID] = "TID",
    [FIELD_TASK] = "Task Type",
    [FIELD_TASK_DOMAIN] = "Task Domain",
    [FIELD_FRAME] = "Frame",
    [FIELD_FRAME_DOMAIN] = "Frame Domain",
};

static const struct known_grouping {
    const char *name;
    enum field field;
    unsigned details;
} groupings[] = {
    {"function", FIELD_FUNCTION, FUNCTION_DETAILS},
    {"function-only", FIELD_FUNCTION, 0},
    {"source-function", FIELD_SOURCE_FUNCTION, 1 << FIELD_FULL_NAME | 1 << FIELD_FILE},
    {"class", FIELD_CLASS, 0},
    {"module", FIELD_MODULE, 0},
    {"module-path", FIELD_MODULE_PATH, 0},
    {"source-file", FIELD_FILE, 0},
    {"source-file-path", FIELD_PATH, 0},
    {"source-line", FIELD_LINE, 0},
    {"process", FIELD_PROCESS, 1 << FIELD_PID},
    {"process-id", FIELD_PID, 0},
    {"thread", FIELD_THREAD, 1 << FIELD_PID | 1 << FIELD_TID},
    {"thread-id", FIELD_TID, 0},
    {"task", FIELD_TASK, 0},
    {"task-domain", FIELD_TASK_DOMAIN, 0},
    {"frame", FIELD_FRAME, 0},
    {"frame-domain", FIELD_FRAME_DOMAIN, 0},
    {"sync-obj", FIELD_SYNC_OBJECT, 0},
    {"callstack", FIELD_FUNCTION, FUNCTION_DETAILS},
    {"function-callstack", FIELD_FUNCTION, FUNCTION_DETAILS},
};

static const char *or_unknown(const char *text)
{
    return *text ? text : VTUNE_UNKNOWN;
}

static const char *process_text(struct result *result, const struct result_process *process)
{
    if (process->rank == RESULT_ABSENT)
        return or_unknown(process->name);
    SCOPED(drop_memory) char *text = alloc_printf("%s (rank %d)", process->name, (int)process->rank);
    return intern_text(&result->texts, text);
}

static bool is_vtune_frame(const struct result *result, uint32_t range)
{
    return strcmp(result->ranges.at[range].name, "frame") == 0;
}

// Names the innermost open task or VTune frame, or its domain, as `field` asks. `key->path` is the list of
// open ranges, from the innermost outwards.
static const char *range_text(enum field field, const struct result *result, const struct cost_key *key)
{
    bool wants_frame = field >= FIELD_FRAME;
    uint32_t range = key->range;
    for (uint32_t path = key->path; path && (!range || is_vtune_frame(result, range) != wants_frame);
         path = result->paths.at[path].parent)
        range = result->paths.at[path].range;
    if (!range || is_vtune_frame(result, range) != wants_frame)
        return wants_frame ? "[No frame domain - Outside any frame]" : "[Outside any task]";
    return field == FIELD_TASK ? result->ranges.at[range].name : result->ranges.at[range].domain;
}

// A Python module's path is that of its source file.
static const char *module_path(const struct result *result, const struct result_function *function)
{
    if (function->kind != FRAME_NATIVE)
        return result->files.at[function->file];
    return function->library ? function->library : "";
}

// Adds what comes before the last "::" or "." of the name, not counting a template's arguments.
static void add_class(buffer *out, const struct result_function *function)
{
    const char *name = function->name, *end = name;
    for (const char *next = name; *next && *next != '<' && function->kind != FRAME_MARKER; next++)
        if (function->kind == FRAME_NATIVE ? text_starts_with(next, "::") : *next == '.')
            end = next;
    buffer_add(out, name, (size_t)(end - name));
}

// The fields whose text has to be formatted. It is "" if the value is not known.
static const char *composed_text(enum field field, struct result *result, const struct cost_key *key,
                                 const struct result_frame *frame)
{
    const struct result_thread *thread = &result->threads.at[key->thread];
    const struct result_object *object = &result->objects.at[key->object];
    SCOPED(drop_vec) buffer text = {0};
    if (field == FIELD_CLASS)
        add_class(&text, frame_function(result, frame));
    else if (field == FIELD_LINE && frame->line > 0)
        buffer_printf(&text, "%d", frame->line);
    else if (field == FIELD_THREAD)
        buffer_printf(&text, "%s (TID: %" PRId64 ")", thread->name, thread->tid);
    else if (field == FIELD_PID || field == FIELD_TID)
        buffer_printf(&text, "%" PRId64,
                      field == FIELD_TID ? thread->tid : result->processes.at[thread->process].pid);
    else if (field == FIELD_SYNC_OBJECT && key->object)
        buffer_printf(&text, "%s%s%s 0x%" PRIx32, object->type, *object->name ? " " : "", object->name,
                      key->object);
    return intern_text(&result->texts, buffer_text(&text));
}

const char *field_text(unsigned field, struct result *result, const struct cost_key *key,
                       const struct result_frame *frame)
{
    const struct result_function *function = frame_function(result, frame);
    const char *path = result->files.at[function->file ? function->file : frame->file];
    switch (field) {
    case FIELD_FUNCTION:
    case FIELD_SOURCE_FUNCTION:
    case FIELD_FULL_NAME:
        return function->name;
    case FIELD_MODULE:
        return or_unknown(function->module);
    case FIELD_MODULE_PATH:
        return or_unknown(module_path(result, function));
    case FIELD_FILE:
        return or_unknown(intern_text(&result->texts, text_file_name(path)));
    case FIELD_PATH:
        return or_unknown(path);
    case FIELD_PROCESS:
        return process_text(result, &result->processes.at[result->threads.at[key->thread].process]);
    default:
        return field >= FIELD_TASK ? range_text(field, result, key)
                                   : or_unknown(composed_text(field, result, key, frame));
    }
}

struct frame_label fields_label_frame(struct result *result, const struct result_frame *frame)
{
    const struct cost_key none = {0};
    return (struct frame_label){.function = field_text(FIELD_FUNCTION, result, &none, frame),
                                .module = field_text(FIELD_MODULE, result, &none, frame),
                                .file = field_text(FIELD_FILE, result, &none, frame)};
}

static bool find_grouping(const char *name, const struct known_grouping **out, struct error *err)
{
    static const char *const lacking[] = {"address", "basic-block", "cpuid",
                                          "core",    "package",     "function-mangled"};
    for (size_t i = 0; i < COUNT_OF(lacking); i++)
        if (strcmp(name, lacking[i]) == 0)
            return error_wrong_call(err, "plait's results have no %s; `-group-by=?` lists what they have",
                                    name);
    size_t index = 0; // a column's title will do as a name
    while (index < COUNT_OF(groupings) && strcasecmp(name, field_titles[groupings[index].field]) != 0)
        index++;
    bool is_known = index < COUNT_OF(groupings) ||
                    choice_find(CHOICES(groupings, COUNT_OF(groupings)), "grouping", name, &index, err);
    *out = &groupings[is_known ? index : 0];
    return is_known;
}

static void lead_with(struct grouping *grouping, enum field field)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->leading[i] == field)
            return;
    grouping->leading[grouping->count++] = field;
}

bool grouping_add(struct grouping *grouping, const char *name, struct error *err)
{
    const struct known_grouping *known = groupings;
    if (!find_grouping(name, &known, err))
        return false;
    if (known->field == FIELD_LINE)
        lead_with(grouping, FIELD_FILE);
    lead_with(grouping, known->field);
    grouping->details |= known->details;
    for (size_t i = 0; i < grouping->count; i++)
        grouping->details &= ~(1U << grouping->leading[i]);
    grouping->has_call_stacks |= text_ends_with(known->name, "callstack");
    return true;
}

bool grouping_has_tasks(const struct grouping *grouping)
{
    bool has_tasks = false;
    for (size_t i = 0; i < grouping->count; i++) {
        if (grouping->leading[i] < FIELD_PROCESS)
            return false;
        has_tasks |= grouping->leading[i] >= FIELD_TASK;
    }
    return has_tasks;
}

// Whether the sum belongs in this grouping. The duration of a VTune frame is left out when grouping by task,
// and the duration of a task when grouping by frame.
static bool grouping_takes(const struct grouping *grouping, const struct result *result,
                           const struct cost_key *key)
{
    for (size_t i = 0; key->range && i < grouping->count; i++)
        if (grouping->leading[i] >= FIELD_TASK &&
            (grouping->leading[i] >= FIELD_FRAME) != is_vtune_frame(result, key->range))
            return false;
    return true;
}

void fields_list(buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(groupings); i++)
        buffer_printf(out, "%-20s %s\n", groupings[i].name, field_titles[groupings[i].field]);
}

static bool name_group(const void *context, struct result *result, const struct cost_key *key,
                       const struct result_frame *leaf, struct group_texts *out)
{
    const struct grouping *grouping = context;
    if (!grouping_takes(grouping, result, key))
        return false;
    unsigned fields = grouping->details;
    for (size_t i = 0; i < grouping->count; i++)
        fields |= 1U << grouping->leading[i];
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (fields & 1U << field)
            out->of[field] = field_text(field, result, key, leaf);
    // An inlined line may be in another file than its function.
    if (fields & 1U << FIELD_LINE && fields & 1U << FIELD_FILE && leaf->file)
        out->of[FIELD_FILE] = intern_text(&result->texts, text_file_name(result->files.at[leaf->file]));
    return true;
}

struct group_namer grouping_namer(const struct grouping *grouping)
{
    return (struct group_namer){name_group, grouping};
}

void fields_add_columns(struct sheet *sheet, unsigned fields)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (fields & 1U << field)
            sheet_add_column(sheet, field_titles[field], SHEET_TEXT);
}

void fields_put(struct sheet *sheet, unsigned fields, const struct group_texts *texts)
{
    for (enum field field = 0; field < FIELD_COUNT; field++)
        if (fields & 1U << field)
            table_put_text(&sheet->table, texts->of[field] ? texts->of[field] : VTUNE_UNKNOWN);
}

static const char *plain_thread_name(unsigned field, struct result *result, const struct cost_key *key,
                                     const struct result_frame *frame)
{
    (void)field;
    (void)frame;
    return result->threads.at[key->thread].name;
}

static enum filter_subject subject_of(enum field field)
{
    if (field >= FIELD_TASK)
        return FILTER_OF_RANGE;
    return field >= FIELD_PROCESS ? FILTER_OF_THREAD : FILTER_OF_FRAME;
}

bool fields_parse_filters(const struct vtune_call *call, enum vtune_option_id id, struct interner *texts,
                          custom_filter_vec *out, struct error *err)
{
    vec_each (given, &call->options) {
        if (given->option->id != id)
            continue;
        const char *text = given->value, *equals = strchr(text, '=');
        if (!equals)
            return error_wrong_call(err, "-%s needs KEY=VALUE, not '%s'", given->option->name, text);
        size_t length = strcspn(text, "!=");
        while (length && text[length - 1] == ' ')
            length--;
        SCOPED(drop_memory) char *name = alloc_copy(text, length);
        const struct known_grouping *known = groupings;
        if (!find_grouping(name, &known, err))
            return false;
        const char *pattern = equals + 1 + strspn(equals + 1, " ");
        struct custom_filter filter = {.key = known->field,
                                       .read = field_text,
                                       .subject = subject_of(known->field),
                                       .negated = equals > text && equals[-1] == '!',
                                       .pattern = intern_text(texts, pattern)};
        vec_push(out, filter);
        if (known->field == FIELD_THREAD) { // a thread also goes by its name without the TID
            filter.read = plain_thread_name;
            vec_push(out, filter);
        }
    }
    return true;
}
