#include "store/write/writer.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "store/file/chunk.h"
#include "store/file/columns.h"
#include "store/file/secret_columns.h"
#include "store/retention/pruning.h"
#include "store/retention/text_expiry.h"
#include "store/write/stack_ids.h"

enum { LARGEST_BACKLOG = 256 << 20, LONGEST_QUEUE = 1 << 16, FULL_CHUNK = 2048 };
#define COMMIT_PERIOD_NS (400 * MILLISECOND)

struct row {
    enum store_table table;
    size_t count;
    struct store_value *values;
};

typedef VEC(struct row) row_vec;
typedef VEC(int64_t) number_vec;

struct queue {
    row_vec rows;
    VEC(struct stack_node) nodes;
    number_vec events[EVENT_KIND_END];
    int64_t chunk_bytes; // among its rows
    struct retired retired;
    id_vec expiring_texts;
};

struct store_writer {
    pthread_mutex_t lock;
    pthread_cond_t wake, taken;
    struct queue queue;
    bool closing, gave_up, hurried; // `hurried`: commit now, and not at the next deadline
    const char *gave_up_because;    // NULL if it was for failing writes
    int64_t file_size;              // once what has been taken from the queue is written
    uint64_t rounds_begun;
    _Atomic uint64_t rounds_done;
    _Atomic int64_t chunk_count;
    _Atomic bool keeps_secrets;

    struct stack_ids stacks;

    // Only the writing thread uses the rest.
    pthread_t thread;
    sqlite3 *database;
    sqlite3_stmt *statements[STORE_TABLE_COUNT], *deletions[STORE_TABLE_COUNT];
    row_vec backlog; // rows that are packed, and not yet committed
    // A chunk has some 80 bytes of overhead, so the last one of each kind grows until it is full.
    struct {
        int64_t id;
        number_vec rows;
    } last_chunks[EVENT_KIND_END];
    size_t backlog_bytes, nodes_packed;
    struct pruning pruning;
    struct retired retired;
    struct text_expiry texts;
    struct masker masker;
    int64_t stored_secret_count; // -1 at first
    struct error failure;
};

static struct row copy_row(enum store_table table, const struct store_value *values, size_t count)
{
    struct row row = {table, count, alloc_copy(values, count * sizeof *values)};
    for (struct store_value *value = row.values; value < row.values + count; value++) {
        if (value->bytes && value->type != VALUE_BLOB)
            value->integer = (int64_t)strlen(value->bytes);
        if (value->bytes)
            value->bytes = alloc_copy(value->bytes, (size_t)value->integer);
        else if (value->type != VALUE_INTEGER)
            value->type = VALUE_NULL;
    }
    return row;
}

static void free_row(struct row *row)
{
    for (size_t i = 0; i < row->count; i++)
        free((char *)row->values[i].bytes);
    free(row->values);
}

static void free_rows(row_vec *rows)
{
    vec_each (row, rows)
        free_row(row);
    vec_fini(rows);
}

void store_put_values(struct store_writer *writer, enum store_table table, const struct store_value *values,
                      size_t count)
{
    pthread_mutex_lock(&writer->lock);
    while (writer->queue.rows.count >= LONGEST_QUEUE) {
        writer->hurried = true;
        pthread_cond_signal(&writer->wake);
        pthread_cond_wait(&writer->taken, &writer->lock);
    }
    if (!writer->gave_up)
        vec_push(&writer->queue.rows, copy_row(table, values, count));
    writer->queue.chunk_bytes += table == STORE_EVENTS ? values[count - 1].integer : 0;
    pthread_mutex_unlock(&writer->lock);
}

static void append(number_vec *to, const void *numbers, size_t count)
{
    vec_reserve(to, to->count + count);
    memcpy(to->at + to->count, numbers, count * sizeof *to->at);
    to->count += count;
}

static int64_t new_chunk_id(struct store_writer *writer)
{
    return atomic_fetch_add(&writer->chunk_count, 1) + 1;
}

static struct row make_chunk(int64_t id, enum event_kind kind, const int64_t *rows, size_t count)
{
    struct chunk_summary summary = chunk_summarise(kind, rows, count);
    SCOPED(drop_vec) buffer packed = {0};
    columns_pack(rows, count, event_width(kind), &packed);
    const struct store_value values[] = {
        STORE_INTEGER(id),
        STORE_INTEGER(kind),
        STORE_INTEGER(summary.start_ns),
        STORE_INTEGER(summary.end_ns),
        STORE_INTEGER(count),
        STORE_INTEGER(summary.total),
        {VALUE_BLOB, (int64_t)packed.count, packed.at},
    };
    return copy_row(STORE_EVENTS, values, COUNT_OF(values));
}

void store_put_events(struct store_writer *writer, enum event_kind kind, const void *rows, size_t count)
{
    while (count >= FULL_CHUNK) {
        size_t step = MIN(count, COLUMNS_MOST_ROWS);
        struct row chunk = make_chunk(new_chunk_id(writer), kind, rows, step);
        store_put_values(writer, chunk.table, chunk.values, chunk.count);
        free_row(&chunk);
        rows = (const int64_t *)rows + step * event_width(kind);
        count -= step;
    }
    pthread_mutex_lock(&writer->lock);
    if (!writer->gave_up && count)
        append(&writer->queue.events[kind], rows, count * event_width(kind));
    pthread_mutex_unlock(&writer->lock);
}

stack_id store_intern_node(struct store_writer *writer, stack_id parent, location_id location)
{
    uint32_t known = writer->stacks.count, id = stack_ids_find(&writer->stacks, parent, location);
    if (id <= known)
        return id;
    pthread_mutex_lock(&writer->lock);
    if (!writer->gave_up)
        vec_push(&writer->queue.nodes, {location, id - parent});
    pthread_mutex_unlock(&writer->lock);
    return id;
}

uint32_t store_stack_count(const struct store_writer *writer)
{
    return writer->stacks.count;
}

void store_forget_stacks(struct store_writer *writer)
{
    stack_ids_forget(&writer->stacks);
}

void store_retire(struct store_writer *writer, struct retired *retired)
{
    pthread_mutex_lock(&writer->lock);
    retired_fini(&writer->queue.retired);
    writer->queue.retired = *retired;
    pthread_mutex_unlock(&writer->lock);
    *retired = (struct retired){0};
}

void store_let_text_expire(struct store_writer *writer, file_id file)
{
    pthread_mutex_lock(&writer->lock);
    if (writer->pruning.keep_ns && !writer->gave_up)
        vec_push(&writer->queue.expiring_texts, file);
    pthread_mutex_unlock(&writer->lock);
}

// A look-up in the table of stacks usually misses the CPU's cache. Samples that follow each other share most
// of their frames, so the last node at each depth is tried first.
stack_id store_intern_stack(struct store_writer *writer, const location_id *locations, size_t count)
{
    if (stack_ids_are_many(&writer->stacks))
        store_forget_stacks(writer);
    stack_id id = 0;
    for (size_t depth = 0; depth < count; depth++) {
        struct recent_node *recent = vec_slot(&writer->stacks.recent, depth);
        location_id location = locations[count - 1 - depth];
        if (!recent->id || recent->parent != id || recent->location != location)
            *recent = (struct recent_node){id, location, store_intern_node(writer, id, location)};
        id = recent->id;
    }
    return id;
}

static void add_to_backlog(struct store_writer *writer, struct row row)
{
    for (struct store_value *value = row.values; value < row.values + row.count; value++) {
        if (value->type == VALUE_COMPRESSED_TEXT) {
            buffer packed = {0};
            store_compress(value->bytes, (size_t)value->integer, &packed);
            free((char *)value->bytes);
            *value = (struct store_value){VALUE_BLOB, (int64_t)packed.count,
                                          alloc_resize(packed.at, packed.count, 1)};
        }
        writer->backlog_bytes += sizeof *value + (value->bytes ? (size_t)value->integer : 0);
    }
    vec_push(&writer->backlog, row);
}

static void pack_nodes(struct store_writer *writer, const struct stack_node *nodes, size_t count)
{
    SCOPED(drop_vec) buffer packed = {0};
    columns_pack((const int64_t *)nodes, count, STACK_COLUMNS, &packed);
    const struct store_value values[] = {STORE_INTEGER(writer->nodes_packed + 1),
                                         STORE_INTEGER(count),
                                         {VALUE_BLOB, (int64_t)packed.count, packed.at}};
    add_to_backlog(writer, copy_row(STORE_STACKS, values, COUNT_OF(values)));
    writer->nodes_packed += count;
}

// --keep-last cannot delete a chunk that is still growing, nor any process that it names. A rare kind of
// event would take long to fill one, so a chunk is also closed once it covers half the time that is kept.
static bool is_too_old(const struct store_writer *writer, const number_vec *rows, size_t width)
{
    const int64_t *first = rows->at, *last = rows->at + rows->count - width;
    int64_t first_end_ns = first[EVENT_TIME_COLUMN] + first[EVENT_DURATION_COLUMN];
    int64_t last_end_ns = last[EVENT_TIME_COLUMN] + last[EVENT_DURATION_COLUMN];
    return writer->pruning.keep_ns && last_end_ns - first_end_ns > writer->pruning.keep_ns / 2;
}

static void pack_events(struct store_writer *writer, enum event_kind kind, const number_vec *events)
{
    size_t width = event_width(kind);
    number_vec *last = &writer->last_chunks[kind].rows;
    for (size_t done = 0, step; done < events->count; done += step) {
        if (!last->count)
            writer->last_chunks[kind].id = new_chunk_id(writer);
        step = MIN(events->count - done, COLUMNS_MOST_ROWS * width - last->count);
        append(last, events->at + done, step);
        add_to_backlog(writer, make_chunk(writer->last_chunks[kind].id, kind, last->at, last->count / width));
        if (last->count >= FULL_CHUNK * width || is_too_old(writer, last, width))
            vec_fini(last);
    }
}

static void mask_secrets(struct store_writer *writer, row_vec *rows)
{
    vec_each (row, rows)
        secret_columns_mask(&writer->masker, row->table, row->values, row->count);
    if (writer->masker.count != writer->stored_secret_count) {
        writer->stored_secret_count = writer->masker.count;
        const struct store_value values[] = {STORE_TEXT(META_SECRETS_MASKED),
                                             STORE_INTEGER(writer->masker.count)};
        add_to_backlog(writer, copy_row(STORE_META, values, COUNT_OF(values)));
    }
}

// Empties `queue`.
static void pack(struct store_writer *writer, struct queue *queue)
{
    if (queue->rows.count && !writer->keeps_secrets)
        mask_secrets(writer, &queue->rows);
    vec_each (row, &queue->rows)
        add_to_backlog(writer, *row);
    vec_fini(&queue->rows);
    for (size_t done = 0; done < queue->nodes.count; done += COLUMNS_MOST_ROWS)
        pack_nodes(writer, queue->nodes.at + done, MIN(queue->nodes.count - done, COLUMNS_MOST_ROWS));
    vec_fini(&queue->nodes);
    for (int kind = 0; kind < EVENT_KIND_END; kind++) {
        pack_events(writer, kind, &queue->events[kind]);
        vec_fini(&queue->events[kind]);
    }
    vec_each (file, &queue->expiring_texts)
        vec_push(&writer->texts.files, *file);
    vec_fini(&queue->expiring_texts);
    // If a failure kept these ids from being swept, the next sweep covers them.
    retired_fini(&writer->retired);
    writer->retired = queue->retired;
}

static bool insert(struct store_writer *writer, const struct row *row)
{
    bool is_deletion = row->count == 1; // store_delete queues only an id
    if (is_deletion && !writer->deletions[row->table])
        writer->deletions[row->table] = database_prepare_delete(writer->database, row->table);
    sqlite3_stmt *statement = is_deletion ? writer->deletions[row->table] : writer->statements[row->table];
    sqlite3_reset(statement);
    for (int i = 0; i < (int)row->count; i++) {
        const struct store_value *value = &row->values[i];
        if (value->type == VALUE_INTEGER)
            sqlite3_bind_int64(statement, i + 1, value->integer);
        else if (value->type == VALUE_TEXT)
            sqlite3_bind_text(statement, i + 1, value->bytes, (int)value->integer, SQLITE_STATIC);
        else if (value->type == VALUE_BLOB)
            sqlite3_bind_blob(statement, i + 1, value->bytes, (int)value->integer, SQLITE_STATIC);
        else
            sqlite3_bind_null(statement, i + 1);
    }
    return sqlite3_step(statement) == SQLITE_DONE;
}

static bool prune(struct store_writer *writer, bool is_last)
{
    int64_t growing[EVENT_KIND_END];
    for (int kind = 0; kind < EVENT_KIND_END; kind++)
        growing[kind] = writer->last_chunks[kind].rows.count && !is_last ? writer->last_chunks[kind].id : 0;
    if (!pruning_run(&writer->pruning, writer->database, growing, is_last))
        return false;
    bool has_retired_ids = writer->retired.of[SWEPT_STACKS].last != 0;
    return !has_retired_ids || (sweeping_run(&writer->retired, writer->database) &&
                                text_expiry_run(&writer->texts, writer->database));
}

static void commit_backlog(struct store_writer *writer, bool is_last)
{
    bool written = sqlite3_exec(writer->database, "BEGIN IMMEDIATE", NULL, NULL, NULL) == SQLITE_OK;
    for (size_t i = 0; written && i < writer->backlog.count; i++)
        written = insert(writer, &writer->backlog.at[i]);
    if (written && prune(writer, is_last) &&
        sqlite3_exec(writer->database, "COMMIT", NULL, NULL, NULL) == SQLITE_OK) {
        free_rows(&writer->backlog);
        writer->backlog_bytes = 0;
        return;
    }
    if (sqlite3_errcode(writer->database) == SQLITE_READONLY)
        error_set(&writer->failure, "the file was moved, removed or made read-only");
    else
        database_error(writer->database, &writer->failure);
    sqlite3_exec(writer->database, "ROLLBACK", NULL, NULL, NULL);
}

static void *write_until_closed(void *context)
{
    struct store_writer *writer = context;
    for (bool last = false; !last;) {
        struct timespec deadline = clock_timespec(clock_now_ns() + COMMIT_PERIOD_NS);
        pthread_mutex_lock(&writer->lock);
        writer->gave_up |= writer->backlog_bytes > LARGEST_BACKLOG;
        while (!writer->closing && !writer->hurried &&
               pthread_cond_timedwait(&writer->wake, &writer->lock, &deadline) == 0) {
        }
        struct queue queue = writer->queue;
        writer->queue = (struct queue){0};
        writer->file_size += queue.chunk_bytes;
        last = writer->closing;
        writer->hurried = false;

        writer->rounds_begun++;
        pthread_cond_broadcast(&writer->taken);
        pthread_mutex_unlock(&writer->lock);
        pack(writer, &queue);
        if (writer->backlog.count)
            commit_backlog(writer, last);
        struct stat file;
        bool has_size = stat(sqlite3_db_filename(writer->database, "main"), &file) == 0;
        pthread_mutex_lock(&writer->lock);
        writer->file_size = has_size ? file.st_size : writer->file_size;
        pthread_mutex_unlock(&writer->lock);
        if (!writer->backlog.count)
            writer->rounds_done = writer->rounds_begun;
    }
    return NULL;
}

static void drop_writer(struct store_writer **variable)
{
    struct store_writer *writer = *variable;
    if (!writer)
        return;
    for (int table = 0; table < STORE_TABLE_COUNT; table++) {
        sqlite3_finalize(writer->statements[table]);
        sqlite3_finalize(writer->deletions[table]);
    }
    idmap_fini(&writer->pruning.open_until_s);
    retired_fini(&writer->retired);
    vec_fini(&writer->texts.files);
    masker_fini(&writer->masker);
    drop_database(&writer->database);
    free_rows(&writer->backlog);
    for (int kind = 0; kind < EVENT_KIND_END; kind++)
        vec_fini(&writer->last_chunks[kind].rows);
    stack_ids_forget(&writer->stacks);
    free(writer);
}

static bool start(struct store_writer *writer, struct error *err)
{
    writer->stored_secret_count = -1;
    // The rollback journal keeps the file whole if plait is killed. Waiting for the disk as well
    // would guard against a power cut only, and disturb the program's own writes.
    sqlite3_exec(writer->database, "PRAGMA synchronous = OFF", NULL, NULL, NULL);
    for (int table = 0; table < STORE_TABLE_COUNT; table++) {
        writer->statements[table] = database_prepare_put(writer->database, table);
        if (!writer->statements[table])
            return database_error(writer->database, err);
    }

    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&writer->wake, &monotonic);
    pthread_cond_init(&writer->taken, NULL);
    pthread_mutex_init(&writer->lock, NULL);
    int failure = pthread_create(&writer->thread, NULL, write_until_closed, writer);
    return !failure || error_set(err, "cannot start a thread: %s", strerror(failure));
}

bool store_writer_open(const char *path, int64_t keep_ns, struct store_writer **out, struct error *err)
{
    SCOPED(drop_writer) struct store_writer *writer = NEW(struct store_writer);
    writer->pruning.keep_ns = keep_ns;
    if (!database_open_to_write(path, &writer->database, err) || !start(writer, err))
        return false;
    *out = MOVE(writer);
    return true;
}

bool store_writer_create_in(int fd, struct store_writer **out, struct error *err)
{
    SCOPED(drop_writer) struct store_writer *writer = NEW(struct store_writer);
    if (!database_create_in(fd, &writer->database, err) || !start(writer, err))
        return false;
    *out = MOVE(writer);
    return true;
}

void store_writer_keep_secrets(struct store_writer *writer)
{
    writer->keeps_secrets = true;
}

uint64_t store_writer_request_commit(struct store_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    uint64_t round = writer->rounds_begun + 1;
    writer->hurried = true;
    pthread_cond_signal(&writer->wake);
    pthread_mutex_unlock(&writer->lock);
    return round;
}

bool store_writer_has_committed(struct store_writer *writer, uint64_t ticket)
{
    return writer->rounds_done >= ticket;
}

int64_t store_writer_size(struct store_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    int64_t size = writer->file_size + writer->queue.chunk_bytes;
    pthread_mutex_unlock(&writer->lock);
    return size;
}

void store_writer_give_up(struct store_writer *writer, const char *because)
{
    pthread_mutex_lock(&writer->lock);
    writer->gave_up = true;
    writer->gave_up_because = because;
    pthread_mutex_unlock(&writer->lock);
}

bool store_writer_gave_up(struct store_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    bool gave_up = writer->gave_up;
    pthread_mutex_unlock(&writer->lock);
    return gave_up;
}

bool store_writer_close(struct store_writer *writer, struct error *err)
{
    SCOPED(drop_writer) struct store_writer *owned = writer;
    pthread_mutex_lock(&owned->lock);
    owned->closing = true;
    pthread_cond_signal(&owned->wake);
    pthread_mutex_unlock(&owned->lock);
    pthread_join(owned->thread, NULL);
    return (!owned->backlog.count && !owned->gave_up) ||
           error_set(err, "%s", owned->gave_up_because ? owned->gave_up_because : owned->failure.message);
}
