// Lays out text for a terminal: aligned grids, wrapped paragraphs, colour. Everything that passes
// through here is made printable, so a name cannot steer the terminal.
#pragma once
#include "analysis/views/layout.h"
#include "common/base/buffer.h"

struct page {
    buffer *out;
    size_t width; // 0 for no limit
    bool colour;
};

#define PAGE_FORMAT(n) __attribute__((format(printf, n, (n) + 1)))

// Wraps at spaces; each line but the first is indented by `hanging`.
PAGE_FORMAT(4)
void page_paragraph(struct page *page, enum style style, size_t hanging, const char *format, ...);
// One line, cut to the width.
PAGE_FORMAT(3) void page_line(struct page *page, enum style style, const char *format, ...);
// One indented line that is never cut, so that the user can copy it.
void page_command(struct page *page, const char *command);
// An empty line.
void page_gap(struct page *page);

struct grid_cell {
    char *prefix, *text;
    enum style style;
};

// Cells in aligned columns. Add the columns, and then the cells row by row. A column that is empty below its
// heading is left out. All zeros is a grid without columns. A column's `fit` gives its alignment, and what
// happens on a narrow terminal: its texts are cut at the start or the end, or an OPTIONAL column is dropped.
struct grid {
    VEC(enum fit) fits; // by column
    bool has_headings;  // the first row of cells is the headings
    VEC(struct grid_cell) cells;
};

// Either all columns have a heading, or it is NULL for all.
void grid_add_column(struct grid *grid, const char *heading, enum fit fit);
// Makes a grid with `count` columns. `headings` may be NULL.
void grid_begin(struct grid *grid, size_t count, const enum fit *fits, const char *const *headings);
void grid_set_heading(struct grid *grid, size_t column, const char *heading);
// Adds the next cell.
PAGE_FORMAT(3) void grid_add(struct grid *grid, enum style style, const char *format, ...);
// Puts faint text, such as the lines of a tree, before a cell of the latest row.
void grid_prefix(struct grid *grid, size_t column, const char *prefix);
// Adds empty cells until the next one is in `column`.
void grid_skip_to(struct grid *grid, size_t column);
// Fills the latest row with empty cells.
void grid_end_row(struct grid *grid);
// Draws the grid and frees it.
void grid_draw(struct grid *grid, struct page *page);
// Frees a grid that is not to be drawn.
void grid_fini(struct grid *grid);
