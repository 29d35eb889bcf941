// A layout says how the table of a view of `plait report` is shown to people: which columns come in which
// order, and which give way on a narrow screen. A column's heading, unit and alignment follow from the view's
// list of columns (struct view_column).
#pragma once
#include "analysis/engine/selection.h"

// What a text is, which decides its colour on a terminal.
enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_PYTHON,
    STYLE_NATIVE,
    STYLE_MARKER, // a name that is no function's, such as a range or [gc]
    STYLE_WARNING
};

// How a column is aligned, and what becomes of it when the screen is too narrow.
enum fit {
    FIT_BY_TYPE,        // FIT_RIGHT for numbers, FIT_CUT_END for texts and FIT_CUT_START for places
    FIT_RIGHT,          // aligned right, and never cut
    FIT_LEFT,           // aligned left, and never cut
    FIT_LEFT_OPTIONAL,  // aligned left, and left out
    FIT_RIGHT_OPTIONAL, // aligned right, and left out
    FIT_CUT_END,        // aligned left, and cut at its end
    FIT_CUT_START,      // aligned left, and cut at its start
};

enum shown_as {
    AS_VALUE,    // in the column's unit; a time or a size of 0 is blank
    AS_SHARE,    // as a percentage of `whole`, and a bar, which gets the style
    AS_PERCENT,  // as a rounded percentage of the column `of`
    AS_ERROR,    // as "±5%" of the column `of`, unless it rounds to 0
    AS_FUNCTION, // the name of the row's frame; needs no `name`
    AS_PLACE,    // the file and line of the row's frame, or its module; needs no `name`
};

// The first `count` rows of the table are to be shown.
struct shown_rows {
    const struct selection *selection;
    const struct table *table;
    size_t count;
};

// One cell on its way to the screen.
struct shown_cell {
    const struct selection *selection;
    const struct table *table;
    size_t row;
    int64_t number;
    buffer text;
    enum style style;
};

struct shown_column {
    const char *name; // of a column of the table
    enum shown_as as;
    const char *minus;   // a column whose value is taken off first; may be NULL
    const char *of;      // for AS_PERCENT and AS_ERROR
    int64_t whole;       // for AS_SHARE
    const char *heading; // in place of the declared one; may be NULL
    enum style style;    // a share that has none takes that of the row's frame
    enum fit fit;
    bool is_hidden;
    // Changes the text or the style of a cell, which come filled in. May be NULL.
    void (*adjust)(struct shown_cell *cell);
};
typedef VEC(struct shown_column) shown_column_vec;

struct layout {
    // Calls layout_show. A column whose cells are all blank is left out in any case.
    void (*choose_columns)(const struct shown_rows *rows, shown_column_vec *out);
    size_t usual_rows; // without --limit
    const char *noun;  // as in "3 more threads"; NULL to say nothing of the rows beyond the limit

    // The rest may be left out.
    void (*introduce)(const struct selection *selection, text_vec *paragraphs);
    const char *title, *footnote;
    bool (*skips_row)(const struct table *table, size_t row);
};

// For a view without a layout: the numbers that have a heading, then such texts, the group and the frame.
extern const struct layout default_layout;

// Appends the columns that are not hidden.
void layout_show(shown_column_vec *out, const struct shown_column *columns, size_t count);

// Replaces the cell's text.
__attribute__((format(printf, 2, 3))) void shown_cell_set(struct shown_cell *cell, const char *format, ...);

// These read another column of the cell's row.
static inline int64_t shown_cell_number(const struct shown_cell *cell, const char *column)
{
    return table_number(cell->table, cell->row, column);
}

static inline const char *shown_cell_text(const struct shown_cell *cell, const char *column)
{
    return table_text(cell->table, cell->row, column);
}

static inline bool shown_cell_is_true(const struct shown_cell *cell, const char *column)
{
    return strcmp(shown_cell_text(cell, column), "true") == 0;
}

// Whether the rows have more than one value in that column.
bool layout_values_differ(const struct shown_rows *rows, const char *column);
// The whole that shares are of: the metric's total, without the waits of threads that had nothing to do.
int64_t layout_busy_total(const struct selection *selection);
// "function", or what --group-by puts in its place, such as "module".
const char *layout_frame_heading(const struct query *query);
enum style layout_frame_style(const struct frame_label *frame);
// A path as the user would type it in the folder where the program ran.
const char *layout_short_path(const struct result *result, const char *path);
