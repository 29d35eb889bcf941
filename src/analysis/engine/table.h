// What a view of `plait report` computes, before it is given a format: rows under typed columns, perhaps as a
// tree. A table borrows its texts from the result, which is the opened recording. All zeros is an empty one.
#pragma once
#include "analysis/engine/frames.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_NUMBER,  // an id or a position; sorts upwards
    COLUMN_COUNT,   // sorts downwards, as do the next two
    COLUMN_SECONDS, // held in nanoseconds
    COLUMN_BYTES,
    COLUMN_MOMENT, // seconds from the start, held in nanoseconds; sorts upwards
    COLUMN_FRAMES, // a call stack
    COLUMN_HASH,   // written in hex, as a text
    COLUMN_METRIC, // becomes seconds or bytes, as --metric says, before a view fills its table
};

struct column {
    const char *name;
    enum column_type type;
    bool internal;       // left out of CSV and JSON
    const char *heading; // for people; may be NULL
};

struct cell {
    int64_t number; // for frames, how many
    const char *text;
    size_t first_frame; // in the table's `frames`
    bool absent;
    bool is_json; // a text that is a JSON value; a number among them sorts by `number`
};

struct row {
    size_t first_cell;
    uint32_t id, parent; // ids count from 1 as rows are added; a root's parent is 0
    uint32_t section;    // sorting keeps a section's rows together, and sections in order
};

struct table {
    VEC(struct column) columns;
    VEC(struct row) rows;
    VEC(struct cell) cells;
    VEC(struct frame_label) frames;
    const char *ranked_by;  // the column that says which rows are the top ones, if their order does not
    size_t left_out;        // rows beyond the limit, which a view need not have made
    struct table *appendix; // a second table, with rows of another kind; owned
    const char *appendix_name;
};

void table_add_column(struct table *table, const char *name, enum column_type type);
void table_add_internal_column(struct table *table, const char *name, enum column_type type);
void table_add_columns(struct table *table, const struct column *columns, size_t count);
// Adds function, module, file, line, kind, and the internal package and origin (whose code it is, such as the
// user's). table_put_label fills them.
void table_add_frame_columns(struct table *table);
// Makes an internal column an ordinary one.
void table_publish_column(struct table *table, const char *name);

// Begins a row, whose cells are then put in the order of the columns. Returns its id.
uint32_t table_add_row(struct table *table, uint32_t parent, uint32_t section);
void table_put_number(struct table *table, int64_t number);
void table_put_absent(struct table *table);
void table_put_text(struct table *table, const char *text);
// Puts a number, a boolean or any other value that is already written as JSON.
void table_put_json(struct table *table, const char *json);
void table_put_label(struct table *table, const struct frame_label *label);
void table_put_frames(struct table *table, const struct frame_label *frames, size_t count);

// Some columns depend on the query, such as those of --group-by. Ask before reading one of them.
bool table_has_column(const struct table *table, const char *column);
// Naming a column that the table lacks is a bug in plait. It aborts, so that no wrong number is shown.
const struct column *table_column(const struct table *table, const char *name);
const struct cell *table_cell(const struct table *table, size_t row, const char *column);
int64_t table_number(const struct table *table, size_t row, const char *column);
const char *table_text(const struct table *table, size_t row, const char *column);
// "" if the table has no such column.
const char *table_optional_text(const struct table *table, size_t row, const char *column);
// Reads the columns of table_add_frame_columns.
struct frame_label table_label(const struct table *table, size_t row);

// Sorts by a column that the user has named, in the direction of its type. It is stable.
// In a tree it sorts siblings, and puts each row's descendants right after it.
MUST_USE bool table_sort(struct table *table, const char *column, struct error *err);
// The same for a view's own order, by a column that may be internal.
void table_rank(struct table *table, const char *column);
// The same in either direction, whatever the type.
void table_order(struct table *table, size_t column, bool downwards);
// Keeps the top rows, in their order.
void table_limit(struct table *table, size_t count);
void table_fini(struct table *table);
