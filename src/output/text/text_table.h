// Draws a report's table as text. The table has the data and the type of each column. A layout chooses the
// columns to show, and the form (`as`) of each: its value, a share with a bar, a percentage, a margin of
// error, or the function or source location of the row's frame. Most reports need only draw_table. One that
// chooses rows itself, or adds lines between them, fills a text_table row by row.
#pragma once
#include "output/text/text_views.h"

struct text_table {
    const struct report *report;
    struct shown_rows rows; // as many as the limit allows
    shown_column_vec columns;
    struct grid grid;
    size_t function_column; // the index in the grid of the column that is shown AS_FUNCTION
};

// `table` is the report's main table, or the second one that some reports have (`appendix`).
void text_table_begin(struct text_table *out, const struct report *report, const struct table *table,
                      const struct layout *layout);
void text_table_add_row(struct text_table *text, size_t row);
// Adds only the row's cells that come before the column with the function's name.
void text_table_add_numbers(struct text_table *text, size_t row);
// Draws it, and frees it.
void text_table_draw(struct text_table *text, struct page *page);

// Draws the top rows of a table, with the layout's introduction, title and footnote.
void text_draw_laid_out(struct page *page, const struct report *report, const struct table *table,
                        const struct layout *layout);
