// The views as text, and the pieces that they share.
#pragma once
#include "common/base/units.h"
#include "output/report/report.h"
#include "output/text/page.h"

typedef void view_drawer(struct page *page, const struct report *report);

// The general layout, which needs only the table's columns.
view_drawer draw_general_table;
// The layouts that are made for one view.
view_drawer draw_summary, draw_hotspots, draw_top_down, draw_bottom_up, draw_callers, draw_stacks,
    draw_source, draw_timeline, draw_ranges, draw_events, draw_outliers, draw_threads, draw_waits,
    draw_utilization, draw_memory, draw_vectors, draw_ranks;

enum { TEXT_USUAL_EVENTS = 40 };

void text_draw_warnings(struct page *page, const warning_vec *warnings);
// The rows to show: as asked, or else `usual`.
size_t text_row_limit(const struct report *report, size_t usual);
// Says how many rows were left out, if any.
void text_left_out(struct page *page, size_t count, const char *noun);
// A heading, if this row begins a group. Returns whether it does.
bool text_begins_group(const struct table *table, size_t row);

enum style text_style(const struct frame_label *label);
const char *text_name(const struct report *report, const struct frame_label *label);
// Puts "*" for the ABI tag in an extension module's name. That still works in --function and --filter.
const char *text_short_name(const struct report *report, const char *name);
// Whether a run of such frames may be folded into one line.
bool text_is_library(const struct report *report, const struct frame_label *label);

void grid_add_time(struct grid *grid, enum style style, int64_t time_ns);
void grid_add_size(struct grid *grid, enum style style, int64_t bytes);
// One or the other, as the metric says.
struct short_text text_value(const struct report *report, int64_t value);
void grid_add_value(struct grid *grid, const struct report *report, enum style style, int64_t value);
// Two cells: a share of the metric's selected total, and its bar.
void grid_add_share(struct grid *grid, const struct report *report, enum style style, int64_t time_ns);
// The same for a value without its idle waits, of the total without them.
void grid_add_busy_share(struct grid *grid, const struct report *report, enum style style, int64_t busy_ns);
// The same, of any whole.
void grid_add_part(struct grid *grid, enum style style, int64_t time_ns, int64_t whole_ns);
// Where the frame's code is: its file and line, or its module.
void grid_add_place(struct grid *grid, const struct report *report, const struct frame_label *label);
// A path as the user would type it where the program ran.
const char *text_short_path(const struct report *report, const char *path);
