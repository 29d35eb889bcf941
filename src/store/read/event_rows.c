#include "store/read/event_rows.h"

#include "store/read/loading.h"

// The table that a column's ids refer to, or SPARSE_COUNT unless that is a table in which --keep-last deletes
// rows and so leaves gaps.
static enum sparse_table sparse_table_of(enum column_role role)
{
    switch (role) {
    case ROLE_THREAD:
        return SPARSE_THREADS;
    case ROLE_STACK:
        return SPARSE_STACKS;
    case ROLE_CONTEXT:
        return SPARSE_CONTEXTS;
    case ROLE_LABEL:
        return SPARSE_LABELS;
    case ROLE_OBJECT:
        return SPARSE_OBJECTS;
    default:
        return SPARSE_COUNT;
    }
}

// Without --keep-last the ids have no gaps, and are indices already.
static void replace_ids_by_indices(const struct result *result, enum event_kind kind, int64_t *rows,
                                   size_t count)
{
    if (!rows || !result->keep_last_ns)
        return;
    const struct event_descriptor *descriptor = event_descriptor(kind);
    for (size_t column = 0; column < descriptor->width; column++) {
        enum sparse_table table = sparse_table_of(descriptor->columns[column].role);
        if (table == SPARSE_COUNT)
            continue;
        for (size_t row = 0; row < count; row++) {
            int64_t *id = &rows[row * descriptor->width + column];
            *id = index_of(result, table, *id);
        }
    }
}

// Values are compared as unsigned, so a negative one is too large for every role but those that take any.
static uint64_t largest_valid(const struct result *result, const struct event_column *column)
{
    switch (column->role) {
    case ROLE_NUMBER:
    case ROLE_PAYLOAD:
        return UINT64_MAX;
    case ROLE_AMOUNT:
        return (uint64_t)(column->limit ? column->limit : LARGEST_TIME_NS) - 1;
    case ROLE_TIME:
    case ROLE_DURATION:
        return LARGEST_TIME_NS - 1;
    case ROLE_THREAD:
        return result->threads.count - 1;
    case ROLE_STACK:
        return result->stacks.count - 1;
    case ROLE_CONTEXT:
        return result->contexts.count - 1;
    case ROLE_LABEL:
        return result->labels.count - 1;
    case ROLE_OBJECT:
        return result->objects.count - 1;
    case ROLE_TASK:
        return UINT32_MAX - 1;
    case ROLE_PAYLOAD_TYPE:
        return PAYLOAD_TYPE_COUNT - 1;
    }
    return 0;
}

static bool column_is_valid(const struct result *result, const struct event_descriptor *descriptor,
                            size_t column, const int64_t *rows, size_t count)
{
    uint64_t largest = largest_valid(result, &descriptor->columns[column]);
    for (size_t row = 0; row < count; row++)
        if ((uint64_t)rows[row * descriptor->width + column] > largest)
            return false;
    return true;
}

bool event_rows_are_valid(const struct result *result, enum event_kind kind, const int64_t *rows,
                          size_t count)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    for (size_t column = 0; column < descriptor->width; column++)
        if (!column_is_valid(result, descriptor, column, rows, count))
            return false;
    return true;
}

int64_t *event_rows_unpack(const struct result *result, enum event_kind kind, sqlite3_stmt *statement,
                           size_t *count)
{
    int64_t *rows = chunk_rows_unpack(statement, 0, event_width(kind), count, NULL);
    replace_ids_by_indices(result, kind, rows, *count);
    return rows;
}

int64_t *event_rows_unpack_valid(const struct result *result, enum event_kind kind, sqlite3_stmt *statement,
                                 size_t count)
{
    const struct event_descriptor *descriptor = event_descriptor(kind);
    uint64_t maxima[EVENT_MOST_COLUMNS];
    size_t stored_count;
    SCOPED(drop_memory)
    int64_t *rows = chunk_rows_unpack(statement, 0, descriptor->width, &stored_count, maxima);
    if (!rows || stored_count < count)
        return NULL;
    replace_ids_by_indices(result, kind, rows, count);
    // A column's maximum nearly always settles it, which spares a second pass over millions of rows. A
    // maximum that is too large may be an id that was just replaced, or come from a row beyond `count`, so
    // then the rows themselves are checked.
    for (size_t column = 0; column < descriptor->width; column++) {
        bool is_surely_valid = maxima[column] <= largest_valid(result, &descriptor->columns[column]);
        if (!is_surely_valid && !column_is_valid(result, descriptor, column, rows, count))
            return NULL;
    }
    return MOVE(rows);
}
