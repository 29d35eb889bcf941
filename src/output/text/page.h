// Lays out text for a terminal: aligned grids, wrapped paragraphs, colour. Everything that passes
// through here is made printable, so a name cannot steer the terminal.
#pragma once
#include "common/base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_PYTHON,
    STYLE_NATIVE,
    STYLE_MARKER,
    STYLE_WARNING
};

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
// One line, never cut: something to copy.
void page_command(struct page *page, const char *command);
void page_gap(struct page *page);

enum fit {
    FIT_RIGHT,     // aligned right, and never cut
    FIT_LEFT,      // aligned left, and never cut
    FIT_OPTIONAL,  // aligned left, and left out when room is short
    FIT_SPARE,     // the same, aligned right
    FIT_CUT_END,   // aligned left
    FIT_CUT_START, // aligned left; for paths
};

enum { GRID_MOST_COLUMNS = 16 };

struct grid_cell {
    char *prefix, *text;
    enum style style;
};

// Set `fits` and `column_count`, and add cells row by row. A column that is empty below its heading
// is left out.
struct grid {
    enum fit fits[GRID_MOST_COLUMNS];
    size_t column_count;
    bool has_headings;
    VEC(struct grid_cell) cells;
};

// Sets the columns, and adds their headings as the first row. `headings` may be NULL.
void grid_begin(struct grid *grid, size_t count, const enum fit *fits, const char *const *headings);
PAGE_FORMAT(3) void grid_add(struct grid *grid, enum style style, const char *format, ...);
// Puts faint text, such as the lines of a tree, before the cell that was added last.
void grid_prefix(struct grid *grid, const char *prefix);
// Adds empty cells until the next one is in `column`.
void grid_skip_to(struct grid *grid, size_t column);
// Draws the grid and empties it.
void grid_draw(struct grid *grid, struct page *page);
