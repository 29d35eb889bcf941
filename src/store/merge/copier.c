#include "store/merge/copier.h"

#include "common/base/hash.h"

enum { CHUNK_ROWS = 16384, COMPARED_BYTES = 16 };

// From one result's ids to the new ones. Index 0 gives 0.
struct renumbering {
    struct copier *copier;
    struct result *result;
    int64_t shift_ns, last_task;
    id_vec files, functions, locations, stacks, labels;
    struct idmap payloads;

    // The kind that is being copied, and those of its columns whose values change.
    enum event_kind kind;
    size_t changed_columns[EVENT_MOST_COLUMNS], changed_count;
};

static void renumbering_fini(struct renumbering *ids)
{
    vec_fini(&ids->files);
    vec_fini(&ids->functions);
    vec_fini(&ids->locations);
    vec_fini(&ids->stacks);
    vec_fini(&ids->labels);
    idmap_fini(&ids->payloads);
}

// The new id of a row that is copied behind `count` others. 0 means none, and stays 0.
static int64_t offset_id(int64_t count, int64_t id)
{
    return id ? count + id : 0;
}

static uint64_t hash_text(uint64_t state, const char *text)
{
    return text ? hash_bytes(state, text, strlen(text)) : ~state;
}

// The text is unpacked, so that the writer can mask its secrets.
static void copy_file(const struct renumbering *ids, uint32_t id)
{
    SCOPED(drop_vec) buffer source = {0};
    bool has_source = result_source(ids->result, id, &source);
    store_put(ids->copier->writer, STORE_FILES, STORE_INTEGER(ids->files.at[id]),
              STORE_TEXT(ids->result->files.at[id]), STORE_COMPRESSED_TEXT(has_source ? source.at : NULL));
}

// Hosts may have different texts under one path. A compressed text ends in its checksum, so its size and its
// last bytes tell two texts apart.
static bool copy_files(struct renumbering *ids, struct error *err)
{
    struct result *result = ids->result;
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(result->database, "SELECT text FROM files WHERE id = ?", -1, &row, NULL))
        return database_error(result->database, err);
    vec_push(&ids->files, 0);
    for (size_t id = 1; id < result->files.count; id++) {
        if (sqlite3_bind_int64(row, 1, (int64_t)id) != SQLITE_OK || sqlite3_step(row) != SQLITE_ROW)
            return database_error(result->database, err);
        struct store_value text = {VALUE_BLOB, 0, sqlite3_column_blob(row, 0)};
        text.integer = sqlite3_column_bytes(row, 0);
        uint64_t key = hash_text((uint64_t)text.integer, result->files.at[id]);
        int64_t tail = MIN(text.integer, COMPARED_BYTES);
        key = tail ? hash_bytes(key, text.bytes + text.integer - tail, (size_t)tail) : key;
        bool added;
        vec_push(&ids->files, intern(&ids->copier->files, &key, sizeof key, &added));
        sqlite3_reset(row);
        if (added)
            copy_file(ids, (uint32_t)id);
    }
    return true;
}

static void copy_functions(struct renumbering *ids)
{
    struct copier *copier = ids->copier;
    bool added;
    vec_each (path, &ids->result->module_paths) {
        uint32_t id = intern(&copier->modules, *path, strlen(*path), &added);
        if (added)
            store_put(copier->writer, STORE_MODULES, STORE_INTEGER(id), STORE_TEXT(*path), STORE_TEXT(NULL));
    }
    vec_push(&ids->functions, 0);
    for (size_t id = 1; id < ids->result->functions.count; id++) {
        const struct result_function *function = &ids->result->functions.at[id];
        const uint64_t key[] = {
            hash_text(hash_text(hash_text(0, function->name), function->module), function->package),
            ids->files.at[function->file], (uint64_t)function->line, function->kind, function->origin};
        vec_push(&ids->functions, intern(&copier->functions, key, sizeof key, &added));
        if (added)
            store_put(copier->writer, STORE_FUNCTIONS, STORE_INTEGER(ids->functions.at[id]),
                      STORE_TEXT(function->name), STORE_TEXT(function->module), STORE_INTEGER(key[1]),
                      STORE_INTEGER(function->line), STORE_INTEGER(function->kind),
                      STORE_INTEGER(function->origin), STORE_TEXT(function->package));
    }
}

// The new id of the library that the location is in, or 0.
static module_id library_of(const struct renumbering *ids, const struct result_location *location)
{
    const struct result *result = ids->result;
    function_id function = location->frame_count ? result->frames.at[location->first_frame].function : 0;
    const char *path = result->functions.at[function].library;
    return path ? interned_id(&ids->copier->modules, path, strlen(path)) : 0;
}

// A location is a native address or a Python line. No report shows an address, so locations with the same
// frames become one.
static location_id copy_location(struct renumbering *ids, const struct result_location *location)
{
    struct copier *copier = ids->copier;
    SCOPED(drop_vec) VEC(struct result_frame) frames = {0};
    for (uint32_t depth = 0; depth < location->frame_count; depth++) {
        const struct result_frame *frame = &ids->result->frames.at[location->first_frame + depth];
        vec_push(&frames, {ids->functions.at[frame->function], ids->files.at[frame->file], frame->line});
    }
    vec_push(&frames, {.function = location->arithmetic});
    bool added;
    uint32_t id = intern(&copier->locations, frames.at, frames.count * sizeof *frames.at, &added);
    if (added)
        store_put(copier->writer, STORE_LOCATIONS, STORE_INTEGER(id),
                  STORE_INTEGER(library_of(ids, location)), STORE_INTEGER(0),
                  STORE_INTEGER(location->arithmetic));
    for (uint32_t depth = 0; added && depth < location->frame_count; depth++)
        store_put(copier->writer, STORE_FRAMES, STORE_INTEGER(id), STORE_INTEGER(depth),
                  STORE_INTEGER(frames.at[depth].function), STORE_INTEGER(frames.at[depth].file),
                  STORE_INTEGER(frames.at[depth].line));
    return id;
}

static void copy_stacks(struct renumbering *ids)
{
    const struct result *result = ids->result;
    vec_push(&ids->locations, 0);
    for (size_t id = 1; id < result->locations.count; id++)
        vec_push(&ids->locations, copy_location(ids, &result->locations.at[id]));
    vec_push(&ids->stacks, 0);
    for (size_t id = 1; id < result->stacks.count; id++)
        vec_push(&ids->stacks,
                 store_intern_node(ids->copier->writer, ids->stacks.at[result->stacks.at[id].parent],
                                   ids->locations.at[result->stacks.at[id].location]));
}

static void copy_threads(const struct renumbering *ids)
{
    const struct copier *copier = ids->copier;
    for (size_t id = 1; id < ids->result->processes.count; id++) {
        const struct result_process *process = &ids->result->processes.at[id];
        store_put(copier->writer, STORE_PROCESSES, STORE_INTEGER(copier->processes + (int64_t)id),
                  STORE_INTEGER(process->pid), STORE_INTEGER(process->parent_pid),
                  STORE_INTEGER(offset_id(copier->processes, process->replaces)), STORE_TEXT(process->name),
                  STORE_TEXT(process->command), STORE_TEXT(process->host),
                  STORE_INTEGER_IF(process->rank != RESULT_ABSENT, process->rank),
                  STORE_TEXT(process->python), STORE_INTEGER(process->start_ns + ids->shift_ns),
                  STORE_INTEGER(process->end_ns + ids->shift_ns), STORE_INTEGER(0),
                  STORE_INTEGER(process->pid_space));
    }
    for (size_t id = 1; id < ids->result->threads.count; id++) {
        const struct result_thread *thread = &ids->result->threads.at[id];
        store_put(copier->writer, STORE_THREADS, STORE_INTEGER(copier->threads + (int64_t)id),
                  STORE_INTEGER(offset_id(copier->processes, thread->process)), STORE_INTEGER(thread->tid),
                  STORE_TEXT(thread->name), STORE_INTEGER(thread->start_ns + ids->shift_ns),
                  STORE_INTEGER(thread->end_ns + ids->shift_ns));
    }
    for (size_t id = 1; id < ids->result->objects.count; id++)
        store_put(copier->writer, STORE_OBJECTS, STORE_INTEGER(copier->objects + (int64_t)id),
                  STORE_TEXT(ids->result->objects.at[id].type), STORE_TEXT(ids->result->objects.at[id].name));
}

static label_id copy_label(const struct renumbering *ids, const struct result_label *label)
{
    const struct result_range *range = &ids->result->ranges.at[label->range];
    const char *unit = label->is_counter ? label->unit : NULL;
    const uint64_t key[] = {hash_text(hash_text(0, range->domain), range->name),
                            hash_text(hash_text(label->category, label->category_name), unit),
                            (uint64_t)label->color};
    bool added;
    uint32_t id = intern(&ids->copier->labels, key, sizeof key, &added);
    if (added)
        store_put(ids->copier->writer, STORE_LABELS, STORE_INTEGER(id), STORE_TEXT(range->domain),
                  STORE_TEXT(range->name),
                  label->category_name ? STORE_TEXT(label->category_name)
                                       : STORE_INTEGER_IF(label->category, label->category),
                  STORE_INTEGER_IF(label->color != RESULT_ABSENT, label->color), STORE_TEXT(unit));
    return id;
}

static wide_task_id merged_task(struct renumbering *ids, wide_task_id task)
{
    ids->last_task = MAX(ids->last_task, MIN(task, UINT32_MAX));
    return offset_id(ids->copier->tasks, task);
}

static void copy_contexts(struct renumbering *ids)
{
    const struct copier *copier = ids->copier;
    const struct result *result = ids->result;
    SCOPED(drop_vec) id_vec of_range = {0}; // for each range name, the new id of any of its labels
    vec_slot(&of_range, result->ranges.count);
    vec_push(&ids->labels, 0);
    for (size_t id = 1; id < result->labels.count; id++) {
        const struct result_label *label = &result->labels.at[id];
        label_id new_id = copy_label(ids, label);
        vec_push(&ids->labels, new_id);
        of_range.at[label->range] = new_id;
    }
    for (size_t id = 1; id < result->contexts.count; id++) {
        const struct result_context *context = &result->contexts.at[id];
        int64_t old_id = owner_thread_or_task(context->owner);
        owner_id owner = owner_is_task(context->owner) ? range_owner(0, merged_task(ids, old_id))
                                                       : range_owner(offset_id(copier->threads, old_id), 0);
        store_put(copier->writer, STORE_CONTEXTS, STORE_INTEGER(copier->contexts + (int64_t)id),
                  STORE_INTEGER(offset_id(copier->contexts, context->parent)),
                  STORE_INTEGER(of_range.at[context->range]), STORE_INTEGER(owner));
    }
}

static void flush(struct copier *copier, enum event_kind kind)
{
    store_put_events(copier->writer, kind, copier->rows[kind].at,
                     copier->rows[kind].count / event_width(kind));
    copier->rows[kind].count = 0;
}

static int64_t *add_row(const struct renumbering *ids, const void *row)
{
    struct copier *copier = ids->copier;
    if (ids->kind >= EVENT_KIND_END)
        abort(); // only known kinds are scanned
    size_t width = event_width(ids->kind);
    if (copier->rows[ids->kind].count == CHUNK_ROWS * width)
        flush(copier, ids->kind);
    vec_reserve(&copier->rows[ids->kind], CHUNK_ROWS * width);
    int64_t *copy = copier->rows[ids->kind].at + copier->rows[ids->kind].count;
    copier->rows[ids->kind].count += width;
    return memcpy(copy, row, width * sizeof *copy);
}

static int64_t copy_payload(struct renumbering *ids, int64_t payload)
{
    struct copier *copier = ids->copier;
    if (!idmap_get(&ids->payloads, (uint64_t)payload)) {
        SCOPED(drop_vec) buffer json = {0};
        result_add_payload(ids->result, PAYLOAD_JSON, payload, &json);
        copier->payloads++;
        idmap_put(&ids->payloads, (uint64_t)payload, (uint32_t)copier->payloads);
        store_put(copier->writer, STORE_PAYLOADS, STORE_INTEGER(copier->payloads), STORE_TEXT(json.at));
    }
    return idmap_get(&ids->payloads, (uint64_t)payload);
}

static bool merging_changes(enum column_role role)
{
    return role != ROLE_NUMBER && role != ROLE_AMOUNT && role != ROLE_DURATION && role != ROLE_PAYLOAD_TYPE;
}

// The value that a cell of a row has in the merged result.
static int64_t merged_value(struct renumbering *ids, enum column_role role, const int64_t *cell)
{
    const struct copier *copier = ids->copier;
    switch (role) {
    case ROLE_TIME:
        return *cell + ids->shift_ns;
    case ROLE_THREAD:
        return offset_id(copier->threads, *cell);
    case ROLE_STACK:
        return ids->stacks.at[*cell];
    case ROLE_CONTEXT:
        return offset_id(copier->contexts, *cell);
    case ROLE_LABEL:
        return ids->labels.at[*cell];
    case ROLE_OBJECT:
        return offset_id(copier->objects, *cell);
    case ROLE_TASK:
        return merged_task(ids, *cell);
    case ROLE_PAYLOAD: // its type is in the column before
        return cell[-1] == PAYLOAD_JSON ? copy_payload(ids, *cell) : *cell;
    case ROLE_NUMBER:
    case ROLE_AMOUNT:
    case ROLE_DURATION:
    case ROLE_PAYLOAD_TYPE:
        break;
    }
    return *cell;
}

static void copy_row(struct renumbering *ids, const int64_t *original)
{
    const struct event_column *columns = event_descriptor(ids->kind)->columns;
    int64_t *copy = add_row(ids, original);
    for (size_t i = 0; i < ids->changed_count; i++) {
        size_t column = ids->changed_columns[i];
        copy[column] = merged_value(ids, columns[column].role, &original[column]);
    }
}

static void copy_event(void *context, const struct event *event)
{
    copy_row(context, (const int64_t *)event);
}

static void copy_range(void *context, const struct range_event *range)
{
    copy_row(context, (const int64_t *)range);
}

static bool copy_kind(struct renumbering *ids, enum event_kind kind, struct error *err)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    ids->kind = kind;
    ids->changed_count = 0;
    for (size_t column = 0; column < descriptor->width; column++)
        if (merging_changes(descriptor->columns[column].role))
            ids->changed_columns[ids->changed_count++] = column;
    if (descriptor->row_type == ROW_RANGE)
        return result_scan_ranges(ids->result, kind, 0, INT64_MAX, copy_range, ids, err);
    return result_scan(ids->result, kind, 0, INT64_MAX, copy_event, ids, err);
}

bool copier_add(struct copier *copier, struct result *result, int64_t shift_ns, struct error *err)
{
    SCOPED(renumbering_fini)
    struct renumbering ids = {.copier = copier, .result = result, .shift_ns = shift_ns};
    if (!copy_files(&ids, err))
        return error_prefix(err, "cannot read %s", result->path);
    copy_functions(&ids);
    copy_stacks(&ids);
    copy_threads(&ids);
    copy_contexts(&ids);
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++)
        if (!copy_kind(&ids, kind, err))
            return false;
    copier->processes += (int64_t)result->processes.count - 1;
    copier->threads += (int64_t)result->threads.count - 1;
    copier->contexts += (int64_t)result->contexts.count - 1;
    copier->objects += (int64_t)result->objects.count - 1;
    copier->tasks += ids.last_task;
    return true;
}

void copier_flush(struct copier *copier)
{
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++)
        flush(copier, kind);
}

void copier_fini(struct copier *copier)
{
    struct interner *const tables[] = {&copier->files, &copier->modules, &copier->functions,
                                       &copier->locations, &copier->labels};
    for (size_t i = 0; i < COUNT_OF(tables); i++)
        interner_fini(tables[i]);
    for (enum event_kind kind = 0; kind < EVENT_KIND_END; kind++)
        vec_fini(&copier->rows[kind]);
}
