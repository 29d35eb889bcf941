#include "store/read/result.h"

#include <inttypes.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "store/file/secret_columns.h"
#include "store/read/event_rows.h"
#include "store/read/function_homes.h"
#include "store/read/launchers.h"
#include "store/read/loading.h"
#include "store/read/nameless_code.h"

enum { LARGEST_SOURCE = 128 << 20 };

void mask_if_asked(struct result *result, enum text_kind kind, buffer *text)
{
    buffer masked = {0};
    if (result->masker && masker_mask(result->masker, kind, buffer_text(text), &masked)) {
        vec_fini(text);
        *text = masked;
    }
}

const char *text_of_kind(const struct loading *in, int column, enum text_kind kind)
{
    const char *stored = (const char *)sqlite3_column_text(in->row, column);
    SCOPED(drop_vec) buffer masked = {0};
    if (stored && in->result->masker && masker_mask(in->result->masker, kind, stored, &masked))
        stored = masked.at;
    return intern_text(&in->result->texts, stored ? stored : "");
}

static bool load_meta(struct loading *in)
{
    struct result *result = in->result;
    const struct {
        const char *key;
        int64_t *field;
    } numbers[] = {
        {"elapsed_ns", &result->elapsed_ns},
        {"interval_ns", &result->interval_ns},
        {"lost_samples", &result->lost_samples},
        {"lost_records", &result->lost_records},
        {"exit_code", &result->exit_code},
        {"signal", &result->signal},
        {"oom_killed", &result->oom_killed},
        {"complete", &result->complete},
        {"lost_ranges", &result->lost_ranges},
        {"stalled_ns", &result->stalled_ns},
        {"snapshot", &result->snapshot},
        {"has_waits", &result->has_waits},
        {"attached_pid", &result->attached_pid},
        {"waits_are_sampled", &result->waits_are_sampled},
        {"keep_last_ns", &result->keep_last_ns},
        {"cpus", &result->cpus},
        {"memory_interval", &result->memory_interval},
        {"memory_limit", &result->memory_limit},
        {"lost_allocations", &result->lost_allocations},
        {"main_process", &result->main_process},
        {"result_count", &result->result_count},
        {"job_size", &result->job_size},
    };
    const char *key = text(in, 0);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        if (strcmp(key, numbers[i].key) == 0)
            *numbers[i].field = time_or(in, 1, 0);
    if (strcmp(key, "start_unix_ns") == 0)
        result->start_unix_ns = MAX(integer(in, 1), 0);
    else if (strcmp(key, "clock_error_ns") == 0)
        result->clock_error_ns = integer(in, 1) < 0 ? RESULT_ABSENT : time_or(in, 1, 0);
    else if (strcmp(key, "command") == 0)
        result->command = text_of_kind(in, 1, TEXT_COMMAND);
    else if (strcmp(key, META_SECRETS_MASKED) == 0 || strcmp(key, META_SECRETS_MASKED_BEFORE) == 0)
        result->secrets_masked = MIN(result->secrets_masked + time_or(in, 1, 0), LARGEST_TIME_NS);
    else if (strcmp(key, "folder") == 0)
        result->folder = text(in, 1);
    else if (strcmp(key, "system") == 0)
        result->system = text(in, 1);
    return true;
}

static bool load_warning(struct loading *in)
{
    vec_push(&in->result->warnings, {text(in, 0), text(in, 1)});
    return true;
}

// Hosts and containers of a merged result may use the same pid. A pid has at most 22 bits in Linux, so the
// higher bits number the hosts that have it.
static int64_t unique_pid_of(struct loading *in, uint32_t pid, const char *host, int64_t pid_space)
{
    uint64_t key = hash_word(hash_word(pid, (uintptr_t)host), (uint64_t)pid_space);
    if (!idmap_get(&in->hosts_of_pids, key)) {
        uint32_t earlier_hosts = idmap_get(&in->hosts_of_pids, pid);
        idmap_put(&in->hosts_of_pids, pid, earlier_hosts + 1);
        idmap_put(&in->hosts_of_pids, key, earlier_hosts + 1);
    }
    return pid + ((int64_t)(idmap_get(&in->hosts_of_pids, key) - 1) << 22);
}

static bool load_process(struct loading *in)
{
    struct result *result = in->result;
    if (!take_next(in, SPARSE_PROCESSES, result->processes.count))
        return false;
    vec_push(&result->processes,
             {
                 .pid = integer(in, 1),
                 .unique_pid = unique_pid_of(in, (uint32_t)integer(in, 1), text(in, 6), integer(in, 12)),
                 .parent_pid = integer(in, 2),
                 .replaces = (uint32_t)integer(in, 3),
                 .name = text(in, 4),
                 .command = text_of_kind(in, 5, TEXT_COMMAND),
                 .host = text(in, 6),
                 .rank = integer_or(in, 7, RESULT_ABSENT),
                 .python = text(in, 8),
                 .start_ns = time_or(in, 9, 0),
                 .end_ns = time_or(in, 10, result->elapsed_ns),
                 .rank_source = integer(in, 11),
                 .pid_space = integer(in, 12),
             });
    return true;
}

static bool load_thread(struct loading *in)
{
    struct result *result = in->result;
    int64_t process = index_of(result, SPARSE_PROCESSES, integer(in, 1));
    if (!take_next(in, SPARSE_THREADS, result->threads.count) || !is_below(process, result->processes.count))
        return false;
    vec_push(&result->threads, {
                                   .process = (uint32_t)process,
                                   .tid = integer(in, 2),
                                   .name = text(in, 3),
                                   .start_ns = time_or(in, 4, 0),
                                   .end_ns = time_or(in, 5, result->elapsed_ns),
                               });
    return true;
}

static bool load_file(struct loading *in)
{
    if (!is_next(in, in->result->files.count))
        return false;
    vec_push(&in->result->files, text(in, 1));
    return true;
}

static bool load_module(struct loading *in)
{
    if (!is_next(in, in->modules.count))
        return false;
    vec_push(&in->result->module_paths, text(in, 1));
    vec_push(&in->modules, intern_text(&in->result->texts, text_file_name(text(in, 1))));
    return true;
}

static bool load_function(struct loading *in)
{
    struct result *result = in->result;
    if (!is_next(in, result->functions.count) || !is_below(integer(in, 3), result->files.count) ||
        !is_below(integer(in, 5), FRAME_KIND_COUNT) || !is_below(integer(in, 6), ORIGIN_COUNT))
        return false;
    vec_push(&result->functions, {
                                     .name = text_of_kind(in, 1, TEXT_SYMBOL),
                                     .module = text_of_kind(in, 2, TEXT_SYMBOL),
                                     .file = (uint32_t)integer(in, 3),
                                     .line = (int32_t)integer(in, 4),
                                     .kind = integer(in, 5),
                                     .origin = integer(in, 6),
                                     .package = text_of_kind(in, 7, TEXT_SYMBOL),
                                 });
    return true;
}

// Each location's rows come together. One without frames was not yet named when the recording was
// cut off, and goes by its address.
static bool load_location(struct loading *in)
{
    struct result *result = in->result;
    if (is_next(in, result->locations.count))
        vec_push(&result->locations, {.first_frame = (uint32_t)result->frames.count,
                                      .arithmetic = integer(in, 6) & ((1 << ARITHMETIC_BITS) - 1),
                                      .is_in_library = integer(in, 1) != 0});
    if (!is_next(in, result->locations.count - 1) || !is_below(integer(in, 1), in->modules.count) ||
        !is_below(integer(in, 3), result->functions.count) || !is_below(integer(in, 4), result->files.count))
        return false;
    struct result_frame frame = {(uint32_t)integer(in, 3), (uint32_t)integer(in, 4), (int32_t)integer(in, 5)};
    if (!frame.function) {
        const char *module = in->modules.at[integer(in, 1)];
        SCOPED(drop_memory) char *name = alloc_printf("%s+0x%" PRIx64, module, integer(in, 2));
        frame.function = (uint32_t)result->functions.count;
        vec_push(&result->functions, {.name = intern_text(&result->texts, name),
                                      .module = module,
                                      .kind = FRAME_NATIVE,
                                      .origin = ORIGIN_LIBRARY});
    }
    int64_t library = integer(in, 1);
    if (library)
        result->functions.at[frame.function].library = result->module_paths.at[library - 1];
    vec_push(&result->frames, frame);
    result->locations.at[result->locations.count - 1].frame_count++;
    return true;
}

// Under --keep-last a stack has a new id from time to time. All its ids get one index.
static void add_stack_once(struct loading *in, int64_t id, const struct stack_node *node)
{
    struct result *result = in->result;
    struct result_stack stack = {(uint32_t)index_of(result, SPARSE_STACKS, id - node->distance_to_parent),
                                 (uint32_t)node->location};
    uint64_t key = (uint64_t)stack.parent << 32 | stack.location;
    if (!idmap_get(&in->nodes, key)) {
        idmap_put(&in->nodes, key, (uint32_t)result->stacks.count);
        vec_push(&result->stacks, stack);
    }
    idmap_put(&result->indices[SPARSE_STACKS], (uint64_t)id, idmap_get(&in->nodes, key));
}

static bool load_stacks(struct loading *in)
{
    struct result *result = in->result;
    size_t count;
    SCOPED(drop_memory)
    struct stack_node *nodes =
        (struct stack_node *)chunk_rows_unpack(in->row, 1, STACK_COLUMNS, &count, NULL);
    int64_t id = integer(in, 0);
    if (!nodes || !(result->keep_last_ns ? is_below(id, UINT32_MAX) : is_next(in, result->stacks.count)))
        return false;
    for (const struct stack_node *node = nodes; node < nodes + count; node++, id++) {
        if (!is_below(node->location, result->locations.count) || node->distance_to_parent < 1 ||
            node->distance_to_parent > id)
            return false;
        if (result->keep_last_ns)
            add_stack_once(in, id, node);
        else
            vec_push(&result->stacks, {(uint32_t)(id - node->distance_to_parent), (uint32_t)node->location});
    }
    return true;
}

static bool load_object(struct loading *in)
{
    if (!take_next(in, SPARSE_OBJECTS, in->result->objects.count))
        return false;
    vec_push(&in->result->objects, {text(in, 1), text(in, 2)});
    return true;
}

static bool load_open_waits(struct loading *in)
{
    size_t count;
    SCOPED(drop_memory)
    struct wait_event *waits =
        (struct wait_event *)event_rows_unpack(in->result, EVENT_WAIT, in->row, &count);
    for (size_t i = 0; waits && i < count && !in->result->complete; i++)
        vec_push(&in->result->open_waits, waits[i]);
    return waits != NULL;
}

static bool load_pause(struct loading *in)
{
    vec_push(&in->result->pauses, {time_or(in, 0, 0), time_or(in, 1, in->result->elapsed_ns)});
    return true;
}

static bool load_chunk(struct loading *in)
{
    vec_push(&in->result->chunks, {integer(in, 0), integer(in, 1), integer(in, 2), integer(in, 3),
                                   (size_t)integer(in, 4), .rows = NULL});
    return true;
}

// Calls `load` with each row of the statement.
static bool load_rows(struct loading *in, const char *sql, bool (*load)(struct loading *in),
                      struct error *err)
{
    sqlite3 *database = in->result->database;
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(database, sql, -1, &row, NULL) != SQLITE_OK)
        return database_error(database, err);
    in->row = row;
    int status = sqlite3_step(row);
    for (; status == SQLITE_ROW; status = sqlite3_step(row))
        if (!load || !load(in))
            return damaged(err);
    return status == SQLITE_DONE || database_error(database, err);
}

static bool load_tables(struct result *result, struct error *err)
{
    static const struct {
        const char *sql;
        bool (*load)(struct loading *in);
    } steps[] = {
        {"BEGIN", NULL},
        {"SELECT key, value FROM meta", load_meta},
        {"SELECT code, message FROM warnings ORDER BY id", load_warning},
        // Format 1 allows the last two columns to be absent, as they are in tests/formats/1.plait.
        {"SELECT * FROM processes ORDER BY id", load_process},
        {"SELECT id, process, tid, name, start_ns, end_ns FROM threads ORDER BY id", load_thread},
        {"SELECT id, path FROM files ORDER BY id", load_file},
        {"SELECT id, path FROM modules ORDER BY id", load_module},
        // So may the last of these.
        {"SELECT * FROM functions ORDER BY id", load_function},
        // Without the plus, the id's type would keep SQLite from using the key of `frames`.
        {"SELECT id, module, address, function, file, line, arithmetic FROM locations LEFT JOIN frames ON "
         "location = +id "
         "ORDER BY id, depth",
         load_location},
        {"SELECT first, count, data FROM stacks ORDER BY first", load_stacks},
        {"SELECT id, domain, name, category, color, unit FROM labels ORDER BY id", load_label},
        {"SELECT id, parent, label, owner FROM contexts ORDER BY id", load_context},
        {"SELECT id, type, name FROM objects ORDER BY id", load_object},
        {"SELECT count, data FROM open_ranges", load_open_ranges},
        {"SELECT count, data FROM open_waits", load_open_waits},
        {"SELECT start_ns, end_ns FROM pauses ORDER BY start_ns", load_pause},
        {"SELECT id, kind, start_ns, end_ns, count FROM events ORDER BY id", load_chunk},
        {"COMMIT", NULL},
    };
    struct loading in = {.result = result};
    vec_push(&in.modules, result->files.at[0]);
    bool loaded = true;
    for (size_t i = 0; loaded && i < COUNT_OF(steps); i++)
        loaded = load_rows(&in, steps[i].sql, steps[i].load, err);
    vec_fini(&in.modules);
    idmap_fini(&in.ranges);
    idmap_fini(&in.paths);
    idmap_fini(&in.hosts_of_pids);
    idmap_fini(&in.nodes);
    return loaded;
}

// Under --keep-last a running recording could delete chunks while they are being read, so the reader takes a
// copy.
static bool copy_if_events_may_go(struct result *result, struct error *err)
{
    SCOPED(drop_vec) buffer keep = {0};
    bool may_lose_events = database_read_meta(result->database, "keep_last_ns", &keep) &&
                           strcmp(keep.at, "0") != 0 && !database_is_finished(result->database);
    return !may_lose_events || database_move_to_memory(result->database, err);
}

static bool open_and_load(const char *path, bool masks, struct result **out, struct error *err)
{
    SCOPED(drop_result) struct result *result = NEW(struct result);
    result->masker = masks ? NEW(struct masker) : NULL;
    const char *none = intern_text(&result->texts, "");
    result->path = intern_text(&result->texts, path);
    result->command = result->folder = result->system = none;
    result->exit_code = result->signal = RESULT_ABSENT;
    result->main_process = result->result_count = 1;
    vec_push(&result->files, none);
    vec_push(&result->functions, {.name = none, .module = none, .kind = FRAME_MARKER});
    vec_push(&result->locations, {0});
    vec_push(&result->stacks, {0});
    vec_push(&result->processes,
             {.rank = RESULT_ABSENT, .name = none, .command = none, .host = none, .python = none});
    vec_push(&result->threads, {.name = none});
    vec_push(&result->ranges, {none, none});
    vec_push(&result->labels, {.color = RESULT_ABSENT, .unit = none});
    vec_push(&result->contexts, {0});
    vec_push(&result->paths, {0});
    vec_push(&result->objects, {none, none});
    if (!database_open(path, &result->database, err) || !copy_if_events_may_go(result, err) ||
        !load_tables(result, err))
        return error_prefix(err, "cannot read %s", path);
    result->kept_from_ns = result->keep_last_ns ? MAX(result->elapsed_ns - result->keep_last_ns, 0) : 0;
    result->main_process = MIN(result->main_process, (int64_t)result->processes.count - 1);
    launchers_unrank(result);
    function_homes_complete(result);
    nameless_code_add_callers(result);
    *out = MOVE(result);
    return true;
}

bool result_open(const char *path, struct result **out, struct error *err)
{
    return open_and_load(path, false, out, err);
}

bool result_open_masked(const char *path, struct result **out, struct error *err)
{
    return open_and_load(path, true, out, err);
}

void drop_result(struct result **variable)
{
    struct result *result = *variable;
    if (!result)
        return;
    vec_fini(&result->files);
    vec_fini(&result->module_paths);
    vec_fini(&result->user_code);
    vec_fini(&result->functions);
    vec_fini(&result->frames);
    vec_fini(&result->locations);
    vec_fini(&result->stacks);
    vec_fini(&result->processes);
    vec_fini(&result->threads);
    vec_fini(&result->warnings);
    vec_fini(&result->ranges);
    vec_fini(&result->labels);
    vec_fini(&result->contexts);
    vec_fini(&result->paths);
    vec_fini(&result->objects);
    vec_fini(&result->pauses);
    vec_each (chunk, &result->chunks) {
        free(chunk->rows);
        vec_fini(&chunk->folded);
    }
    vec_fini(&result->chunks);
    vec_fini(&result->open_ranges);
    vec_fini(&result->open_waits);
    drop_statement(&result->payload_query);
    interner_fini(&result->texts);
    for (enum sparse_table table = 0; table < SPARSE_COUNT; table++)
        idmap_fini(&result->indices[table]);
    if (result->masker)
        masker_fini(result->masker);
    free(result->masker);
    drop_database(&result->database);
    free(result);
}

function_id result_marker(struct result *result, const char *name)
{
    name = intern_text(&result->texts, name);
    vec_each (function, &result->functions)
        if (function->name == name && function->kind == FRAME_MARKER)
            return (uint32_t)(function - result->functions.at);
    vec_push(&result->functions,
             {.name = name, .module = result->files.at[0], .kind = FRAME_MARKER, .origin = ORIGIN_LIBRARY});
    return (uint32_t)result->functions.count - 1;
}

bool result_source(struct result *result, file_id file, buffer *out)
{
    SCOPED(drop_statement) sqlite3_stmt *row = NULL;
    if (sqlite3_prepare_v2(result->database, "SELECT text FROM files WHERE id = ?", -1, &row, NULL) !=
            SQLITE_OK ||
        sqlite3_bind_int64(row, 1, file) != SQLITE_OK || sqlite3_step(row) != SQLITE_ROW)
        return false;
    const void *packed = sqlite3_column_blob(row, 0);
    if (!store_decompress(packed, (size_t)sqlite3_column_bytes(row, 0), LARGEST_SOURCE, out))
        return false;
    mask_if_asked(result, TEXT_CODE, out);
    return true;
}
