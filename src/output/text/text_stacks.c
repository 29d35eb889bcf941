// `plait report stacks` as text: each stack's time, and then its frames, one to a line.
#include "output/text/text_table.h"

enum { SHORTEST_FOLD = 2 };

// Consecutive library frames, or repeats of a recursive frame, that are replaced by one line with their
// count.
struct fold {
    size_t length;
    bool is_recursion;
};

// Finds the frames after `frames[at]` that can be folded. The last frame of a stack is never folded.
static struct fold fold_after(const struct report *report, const struct frame_label *frames, size_t count,
                              size_t at)
{
    size_t library_end = at + 1;
    while (text_may_fold(report, &frames[at]) && library_end + 1 < count &&
           text_may_fold(report, &frames[library_end]))
        library_end++;
    size_t recursion_end = at + 1;
    while (report->limit != 0 && recursion_end + 1 < count &&
           memcmp(&frames[recursion_end], &frames[at], sizeof *frames) == 0)
        recursion_end++;
    size_t length = MAX(library_end, recursion_end) - at - 1;
    return (struct fold){length >= SHORTEST_FOLD ? length : 0, recursion_end > library_end};
}

static void add_frames(struct text_table *text, size_t row)
{
    const struct report *report = text->report;
    const struct cell *stack = table_cell(report->table, row, "frames");
    const struct frame_label *frames = report->table->frames.at + stack->first_frame;
    size_t count = (size_t)stack->number;
    for (size_t i = 0; i < count; i++) {
        grid_skip_to(&text->grid, text->function_column);
        grid_add_function(&text->grid, report, &frames[i]);
        grid_add_place(&text->grid, report, &frames[i]);
        struct fold fold = fold_after(report, frames, count, i);
        if (fold.length) {
            grid_skip_to(&text->grid, text->function_column);
            grid_add(&text->grid, STYLE_FAINT, "… %zu %s", fold.length,
                     fold.is_recursion ? "more of the same" : "library frames");
            grid_end_row(&text->grid);
        }
        i += fold.length;
    }
}

void draw_stacks(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    struct text_table text;
    text_table_begin(&text, report, table, report->view->layout);
    for (size_t row = 0; row < text.rows.count; row++) {
        if (row > 0) { // an empty line parts the stacks
            grid_add(&text.grid, STYLE_PLAIN, "%s", "");
            grid_end_row(&text.grid);
        }
        text_table_add_numbers(&text, row);
        const char *group = table_text(table, row, "group");
        if (*group) {
            grid_add(&text.grid, STYLE_STRONG, "%s", group);
            grid_end_row(&text.grid);
        }
        add_frames(&text, row);
    }
    page_gap(page);
    text_table_draw(&text, page);
    text_left_out(page, table->rows.count - text.rows.count, report->view->layout->noun);
}
