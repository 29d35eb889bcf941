// The general layout, for a view that has none of its own. It shows the columns that have a heading:
// the view's main number, the other numbers, the texts, and then the group and the function.
#include <inttypes.h>

#include "output/text/text_views.h"

enum { USUAL_ROWS = 20, LABEL_COLUMNS = 3, MOST_OWN_COLUMNS = GRID_MOST_COLUMNS - LABEL_COLUMNS };
enum position { MAIN_NUMBER, OTHER_NUMBERS, TEXTS, POSITION_COUNT };

typedef VEC(const struct column *) column_list;

static enum position position_of(const struct view *view, const struct column *column)
{
    if (column->type == COLUMN_TEXT || column->type == COLUMN_FRAMES)
        return TEXTS;
    bool is_main = view->main_column && strcmp(column->name, view->main_column) == 0;
    return is_main ? MAIN_NUMBER : OTHER_NUMBERS;
}

static void order_columns(const struct report *report, column_list *out)
{
    for (enum position position = 0; position < POSITION_COUNT; position++)
        vec_each (column, &report->table->columns)
            if (column->heading && position_of(report->view, column) == position)
                vec_push(out, column);
}

static void add_cell(struct grid *grid, const struct report *report, size_t row, const struct column *column)
{
    const struct cell *cell = table_cell(report->table, row, column->name);
    enum style style = position_of(report->view, column) == MAIN_NUMBER ? STYLE_STRONG : STYLE_PLAIN;
    if (cell->absent || column->type == COLUMN_TEXT) {
        grid_add(grid, style, "%s", cell->text);
    } else if (column->type == COLUMN_SECONDS) {
        grid_add_time(grid, style, cell->number);
    } else if (column->type == COLUMN_BYTES) {
        grid_add_size(grid, style, cell->number);
    } else if (column->type == COLUMN_COUNT) {
        grid_add(grid, style, "%s", units_format_count(cell->number).text);
    } else if (column->type == COLUMN_MOMENT) {
        grid_add(grid, style, "%.6f s", (double)cell->number / 1e9);
    } else if (column->type == COLUMN_HASH) {
        grid_add(grid, style, "%" PRIx64, (uint64_t)cell->number);
    } else if (column->type == COLUMN_FRAMES) {
        // A cell has room for the innermost frame only.
        const struct frame_label *frames = report->table->frames.at + cell->first_frame;
        grid_add(grid, style, "%s", cell->number ? text_name(report, &frames[cell->number - 1]) : "");
    } else {
        grid_add(grid, style, "%" PRId64, cell->number);
    }
}

// The grid leaves out those of these columns that stay empty.
static void add_labels(struct grid *grid, const struct report *report, size_t row)
{
    grid_add(grid, STYLE_PLAIN, "%s", table_optional_text(report->table, row, "group"));
    if (table_has_column(report->table, "origin")) {
        struct frame_label label = table_label(report->table, row);
        grid_add(grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(grid, report, &label);
    }
    grid_skip_to(grid, 0);
}

void draw_general_table(struct page *page, const struct report *report)
{
    SCOPED(drop_vec) column_list columns = {0};
    order_columns(report, &columns);
    size_t count = MIN(columns.count, MOST_OWN_COLUMNS);
    enum fit fits[GRID_MOST_COLUMNS];
    const char *headings[GRID_MOST_COLUMNS];
    for (size_t i = 0; i < count; i++) {
        fits[i] = position_of(report->view, columns.at[i]) == TEXTS ? FIT_CUT_END : FIT_RIGHT;
        headings[i] = columns.at[i]->heading;
    }
    static const enum fit label_fits[LABEL_COLUMNS] = {FIT_CUT_END, FIT_CUT_END, FIT_CUT_START};
    static const char *const label_headings[LABEL_COLUMNS] = {"group", "function", "where"};
    for (size_t i = 0; i < LABEL_COLUMNS; i++) {
        fits[count + i] = label_fits[i];
        headings[count + i] = label_headings[i];
    }

    const struct table *table = report->table;
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    struct grid grid;
    grid_begin(&grid, count + LABEL_COLUMNS, fits, headings);
    for (size_t row = 0; row < shown; row++) {
        for (size_t i = 0; i < count; i++)
            add_cell(&grid, report, row, columns.at[i]);
        add_labels(&grid, report, row);
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown + table->left_out, "row");
    if (count < columns.count)
        page_paragraph(page, STYLE_FAINT, 2, "… more columns; --format csv has all");
}
