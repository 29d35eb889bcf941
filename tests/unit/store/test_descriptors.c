// Walks the descriptors of all kinds of events, so that a new kind is tested without a line here.
#include <fcntl.h>

#include "common/base/alloc.h"
#include "store/file/columns.h"
#include "store/file/scratch.h"
#include "store/merge/merge.h"
#include "store/read/event_rows.h"
#include "store/write/writer.h"
#include "unit.h"

enum { TIME_NS = 500, DURATION_NS = 100, NUMBER = 3, SECOND_START_NS = 7000 };

static void check_columns(const struct event_descriptor *descriptor)
{
    for (size_t i = 0; i < EVENT_MOST_COLUMNS; i++)
        assert_int_equal(descriptor->columns[i].name != NULL, i < descriptor->width);
    for (size_t i = 0; i < descriptor->width; i++) {
        const struct event_column *column = &descriptor->columns[i];
        bool follows_type = i > 0 && column[-1].role == ROLE_PAYLOAD_TYPE;
        assert_int_equal(column->role == ROLE_PAYLOAD, follows_type);
        assert_true(column->limit == 0 || column->role == ROLE_AMOUNT);
        for (size_t earlier = 0; earlier < i; earlier++)
            assert_string_not_equal(descriptor->columns[earlier].name, column->name);
    }
}

TEST(each_descriptor_fits_the_struct_that_its_rows_begin_with)
{
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++) {
        const struct event_descriptor *descriptor = event_descriptors[kind];
        assert_non_null(descriptor);
        assert_in_range(descriptor->width, EVENT_COLUMNS, EVENT_MOST_COLUMNS);
        check_columns(descriptor);
        const struct event_column *columns = descriptor->columns;
        assert_int_equal(columns[EVENT_TIME_COLUMN].role, ROLE_TIME);
        assert_int_equal(columns[EVENT_DURATION_COLUMN].role, ROLE_DURATION);
        assert_int_equal(columns[EVENT_THREAD_COLUMN].role, ROLE_THREAD);
        if (descriptor->row_type == ROW_RANGE) {
            assert_int_equal(descriptor->width, RANGE_COLUMNS);
        } else {
            assert_int_equal(columns[offsetof(struct event, stack) / sizeof(int64_t)].role, ROLE_STACK);
            assert_int_equal(columns[offsetof(struct event, context) / sizeof(int64_t)].role, ROLE_CONTEXT);
        }
        assert_true(descriptor->row_type != ROW_HEAP || descriptor->width == HEAP_COLUMNS);
        assert_int_equal(descriptor->carry_over == CARRY_LIVE_BYTES, descriptor->row_type == ROW_HEAP);
        assert_true(!descriptor->sql_table || descriptor->row_type == ROW_EVENT);
    }
}

// Each input of the merge has one of everything, with the id 1. In the merged result, part 2's has the id 2.
static int64_t value_of(const struct event_column *column, int64_t part)
{
    switch (column->role) {
    case ROLE_NUMBER:
        return -NUMBER;
    case ROLE_AMOUNT:
        return column->limit ? column->limit - 1 : NUMBER;
    case ROLE_TIME:
        return TIME_NS + (part - 1) * SECOND_START_NS;
    case ROLE_DURATION:
        return DURATION_NS;
    case ROLE_PAYLOAD_TYPE:
        return PAYLOAD_JSON;
    default:
        return part;
    }
}

static union any_event row_of(enum event_kind kind, int64_t part)
{
    union any_event row = {.columns = {0}};
    for (size_t i = 0; i < event_width(kind); i++)
        row.columns[i] = value_of(&event_descriptor(kind)->columns[i], part);
    return row;
}

static void put_one_of_everything(struct store_writer *writer, const char *text)
{
    const struct store_value one = STORE_INTEGER(1), zero = STORE_INTEGER(0), name = STORE_TEXT(text);
    store_put(writer, STORE_PROCESSES, one, one, zero, zero, name, name, name, zero, name, zero, one, zero,
              zero);
    store_put(writer, STORE_THREADS, one, one, one, name, zero, one);
    store_put(writer, STORE_FUNCTIONS, one, name, name, zero, zero, zero, zero, name);
    store_put(writer, STORE_LOCATIONS, one, zero, zero, zero);
    store_put(writer, STORE_FRAMES, one, zero, one, zero, zero);
    store_intern_node(writer, 0, 1);
    store_put(writer, STORE_LABELS, one, name, name, zero, zero, STORE_TEXT(NULL));
    store_put(writer, STORE_CONTEXTS, one, zero, one, STORE_INTEGER(range_owner(1, 0)));
    store_put(writer, STORE_OBJECTS, one, name, name);
    store_put(writer, STORE_PAYLOADS, one, STORE_TEXT("[]"));
}

static struct store_writer *begin_result(char **path, const char *name, int64_t start_ns)
{
    struct error err = {0};
    struct store_writer *writer = NULL;
    assert_true(scratch_make(path, &err));
    SCOPED(drop_fd) int fd = open(*path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd >= 0 && database_create(*path, &err) && store_writer_open(*path, 0, &writer, &err));
    store_put(writer, STORE_META, STORE_TEXT("start_unix_ns"), STORE_INTEGER(SECOND + start_ns));
    store_put(writer, STORE_META, STORE_TEXT("elapsed_ns"), STORE_INTEGER(SECOND));
    store_put(writer, STORE_META, STORE_TEXT("complete"), STORE_INTEGER(1));
    put_one_of_everything(writer, name);
    return writer;
}

static void write_result(char **path, const char *name, int64_t start_ns)
{
    struct error err = {0};
    struct store_writer *writer = begin_result(path, name, start_ns);
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++) {
        union any_event row = row_of(kind, 1);
        store_put_events(writer, kind, &row, 1);
    }
    assert_true(store_writer_close(writer, &err));
}

struct merged_rows {
    enum event_kind kind;
    int64_t count;
};

static void check_row(struct merged_rows *rows, const void *row)
{
    rows->count++;
    union any_event expected = row_of(rows->kind, rows->count);
    assert_memory_equal(row, &expected, event_width(rows->kind) * sizeof(int64_t));
}

static void check_event(void *context, const struct event *event)
{
    check_row(context, event);
}

static void check_range(void *context, const struct range_event *range)
{
    check_row(context, range);
}

TEST(a_merge_shifts_every_time_and_renumbers_every_id)
{
    struct error err = {0};
    SCOPED(drop_scratch) char *first = NULL, *second = NULL, *merged = NULL;
    write_result(&first, "first", 0);
    write_result(&second, "second", SECOND_START_NS);
    SCOPED(drop_vec) text_vec paths = {0};
    vec_push(&paths, first);
    vec_push(&paths, second);
    SCOPED(drop_result) struct result *result = NULL;
    assert_true(scratch_make(&merged, &err) &&
                merge(&paths, (struct merge_options){.output = merged}, &err) &&
                result_open(merged, &result, &err));
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++) {
        struct merged_rows rows = {kind, 0};
        if (event_descriptor(kind)->row_type == ROW_RANGE)
            assert_true(result_scan_ranges(result, kind, 0, INT64_MAX, check_range, &rows, &err));
        else
            assert_true(result_scan(result, kind, 0, INT64_MAX, check_event, &rows, &err));
        assert_int_equal(rows.count, 2);
    }
}

// Whether a chunk of a valid row and `row` is accepted, when the first `count` of them are asked for.
static bool is_accepted(struct result *result, enum event_kind kind, union any_event row, size_t count)
{
    size_t width = event_width(kind);
    int64_t rows[2 * EVENT_MOST_COLUMNS];
    union any_event valid = row_of(kind, 1);
    memcpy(rows, &valid, width * sizeof *rows);
    memcpy(rows + width, &row, width * sizeof *rows);
    SCOPED(drop_vec) buffer packed = {0};
    columns_pack(rows, 2, width, &packed);
    SCOPED(drop_statement) sqlite3_stmt *chunk = NULL;
    sqlite3_prepare_v2(result->database, "SELECT 2, ?", -1, &chunk, NULL);
    sqlite3_bind_blob(chunk, 1, packed.at, (int)packed.count, SQLITE_TRANSIENT);
    assert_int_equal(sqlite3_step(chunk), SQLITE_ROW);
    SCOPED(drop_memory) int64_t *unpacked = event_rows_unpack_valid(result, kind, chunk, count);
    return unpacked != NULL;
}

TEST(a_value_that_does_not_fit_its_role_is_refused)
{
    struct error err = {0};
    SCOPED(drop_scratch) char *path = NULL;
    write_result(&path, "only", 0);
    SCOPED(drop_result) struct result *result = NULL;
    assert_true(result_open(path, &result, &err));
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++) {
        for (size_t i = 0; i < event_width(kind); i++) {
            const struct event_column *column = &event_descriptor(kind)->columns[i];
            union any_event negative = row_of(kind, 1), next = row_of(kind, 1);
            negative.columns[i] = -1;
            next.columns[i]++;
            bool takes_any = column->role == ROLE_NUMBER || column->role == ROLE_PAYLOAD;
            bool is_index = column->role >= ROLE_THREAD && column->role <= ROLE_OBJECT;
            bool was_largest = is_index || column->limit || column->role == ROLE_PAYLOAD_TYPE;
            assert_int_equal(is_accepted(result, kind, negative, 2), takes_any);
            assert_int_equal(is_accepted(result, kind, next, 2), !was_largest);
            assert_true(is_accepted(result, kind, negative, 1)); // as in a chunk that has grown since
        }
    }
}

// Writes one event that has only this column set, and deletes what nothing refers to, as --keep-last does.
static void check_sweeping(enum event_kind kind, size_t column)
{
    struct error err = {0};
    SCOPED(drop_scratch) char *path = NULL;
    struct store_writer *writer = begin_result(&path, "swept", 0);
    union any_event row = {.columns = {0}};
    row.columns[column] = 1;
    store_put_events(writer, kind, &row, 1);
    struct retired retired = {0};
    for (enum swept_table table = 0; table < SWEPT_COUNT; table++)
        retired.of[table].last = 1;
    SCOPED(drop_database) sqlite3 *database = NULL;
    assert_true(store_writer_close(writer, &err) && database_open_to_write(path, &database, &err));
    assert_int_equal(sqlite3_exec(database, "PRAGMA synchronous = OFF", NULL, NULL, NULL), SQLITE_OK);
    SCOPED(drop_result) struct result *result = NULL;
    assert_true(sweeping_run(&retired, database));
    assert_true(result_open(path, &result, &err));
    enum column_role role = event_descriptor(kind)->columns[column].role;
    assert_int_equal(result->stacks.count - 1, role == ROLE_STACK);
    assert_int_equal(result->contexts.count - 1, role == ROLE_CONTEXT);
    assert_int_equal(result->labels.count - 1, role == ROLE_LABEL || role == ROLE_CONTEXT);
}

TEST(keep_last_spares_exactly_the_stacks_contexts_and_labels_that_a_column_names)
{
    for (enum event_kind kind = EVENT_SAMPLE; kind < EVENT_KIND_END; kind++)
        for (size_t column = EVENT_THREAD_COLUMN + 1; column < event_width(kind); column++)
            check_sweeping(kind, column);
}

RUN_TESTS(cmocka_unit_test(keep_last_spares_exactly_the_stacks_contexts_and_labels_that_a_column_names),
          cmocka_unit_test(each_descriptor_fits_the_struct_that_its_rows_begin_with),
          cmocka_unit_test(a_merge_shifts_every_time_and_renumbers_every_id),
          cmocka_unit_test(a_value_that_does_not_fit_its_role_is_refused))
