#include "analysis/sql/kind_table.h"

enum { VALUE_COLUMN = offsetof(struct event, value) / sizeof(int64_t) };

static void define_column(const struct event_column *column, buffer *sql)
{
    switch (column->role) {
    case ROLE_NUMBER:
    case ROLE_AMOUNT:
    case ROLE_STACK:
    case ROLE_TASK:
        buffer_printf(sql, ", \"%s\" INTEGER", column->name);
        break;
    case ROLE_TIME:
    case ROLE_DURATION:
        buffer_printf(sql, ", \"%s_s\" REAL", column->name);
        break;
    case ROLE_THREAD:
        buffer_printf(sql, ", \"%s_tid\" INTEGER", column->name);
        break;
    case ROLE_CONTEXT:
    case ROLE_LABEL:
    case ROLE_OBJECT:
        buffer_printf(sql, ", \"%s\" TEXT", column->name);
        break;
    case ROLE_PAYLOAD:
        buffer_printf(sql, ", \"%s\"", column->name);
        break;
    case ROLE_PAYLOAD_TYPE: // an SQL value carries its own type
        break;
    }
}

void kind_table_define(const struct event_descriptor *descriptor, buffer *sql)
{
    buffer_add_text(sql, SQL_EVENT_COLUMNS ", duration_s REAL");
    for (size_t column = VALUE_COLUMN; column < descriptor->width; column++)
        define_column(&descriptor->columns[column], sql);
    buffer_add_text(sql, ", " SQL_LAST_EVENT_COLUMNS);
}

struct kind_table {
    struct event_cells *cells;
    struct inserts *row;
};

// `cell` points into the event's row. An id of 0 becomes NULL.
static void add_cell(const struct kind_table *table, enum column_role role, const int64_t *cell)
{
    struct result *result = table->cells->selection->result;
    struct inserts *row = table->row;
    int64_t value = *cell;
    switch (role) {
    case ROLE_NUMBER:
    case ROLE_AMOUNT:
        inserts_number(row, value);
        break;
    case ROLE_TIME:
    case ROLE_DURATION:
        inserts_seconds(row, value);
        break;
    case ROLE_THREAD:
        inserts_number_if(row, value != 0, result->threads.at[value].tid);
        break;
    case ROLE_STACK:
        inserts_number_if(row, value != 0, value ? event_cells_stack(table->cells, value)->id : 0);
        break;
    case ROLE_CONTEXT:
        inserts_text(row, value ? result->ranges.at[result->contexts.at[value].range].name : NULL);
        break;
    case ROLE_LABEL:
        inserts_text(row, value ? result->ranges.at[result->labels.at[value].range].name : NULL);
        break;
    case ROLE_OBJECT:
        if (value)
            event_cells_object(row, result, value);
        else
            inserts_null(row);
        break;
    case ROLE_TASK:
        inserts_number_if(row, value != 0, value);
        break;
    case ROLE_PAYLOAD:
        event_cells_payload(row, result, cell[-1], value); // its type is in the column before
        break;
    case ROLE_PAYLOAD_TYPE:
        break;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    const struct kind_table *table = context;
    const struct event_descriptor *descriptor = event_descriptor(kind);
    const int64_t *cells = (const int64_t *)event;
    event_cells_begin_row(table->cells, table->row, event, NAME_USER_FRAME);
    inserts_seconds(table->row, event->duration_ns);
    for (size_t column = VALUE_COLUMN; column < descriptor->width; column++)
        add_cell(table, descriptor->columns[column].role, &cells[column]);
    event_cells_end_row(table->cells, table->row);
}

bool kind_table_fill(enum event_kind kind, struct event_cells *cells, struct inserts *row, struct error *err)
{
    struct kind_table table = {cells, row};
    return selection_scan(cells->selection, 1U << kind, add_event, &table, err);
}
