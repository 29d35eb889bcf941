// The functions that draw views (the kinds of report, such as hotspots) as text, and the helpers that they
// share.
#pragma once
#include "common/base/units.h"
#include "output/report/report.h"
#include "output/text/page.h"

typedef void view_drawer(struct page *page, const struct report *report);

// Draws any view that is a plain table, from the columns and the layout that the view defines.
view_drawer draw_table;
// These draw the views that need more than a plain table.
view_drawer draw_summary, draw_top_down, draw_bottom_up, draw_callers, draw_stacks, draw_source,
    draw_timeline, draw_outliers;

void text_draw_warnings(struct page *page, const warning_vec *warnings);
// How many rows to show: as --limit says, or else `usual`.
size_t text_row_limit(const struct report *report, size_t usual);
// Says how many rows were left out, if any.
void text_left_out(struct page *page, size_t count, const char *noun);

// Puts "*" for the ABI tag in an extension module's name. That still works in --function and --filter.
const char *text_short_name(const struct report *report, const char *name);
// The frame's name, shortened in that way.
const char *text_name(const struct report *report, const struct frame_label *label);
// Whether it is a library's frame, and the report may fold a run of those into one line.
bool text_may_fold(const struct report *report, const struct frame_label *label);
// A time or a size, as the report's metric says.
struct short_text text_value(const struct report *report, int64_t value);

// Adds two cells: the percentage, and a bar in that style.
void grid_add_share(struct grid *grid, enum style style, int64_t part, int64_t whole);
void grid_add_function(struct grid *grid, const struct report *report, const struct frame_label *label);
// Adds where the frame's code is: its file and line, or its module.
void grid_add_place(struct grid *grid, const struct report *report, const struct frame_label *label);
