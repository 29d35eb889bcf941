// The views of the threading analysis: threads, waits and gil.
#include <inttypes.h>

#include "base/units.h"
#include "query/wait_places.h"
#include "report/text_views.h"

enum { USUAL_ROWS = 20 };

void draw_threads(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_RIGHT, FIT_RIGHT,   FIT_RIGHT, FIT_RIGHT,
                                    FIT_RIGHT, FIT_RIGHT, FIT_SPARE, FIT_CUT_END, FIT_SPARE};
    static const char *const times[] = {"life_s",  "cpu_s",      "gil_wait_s", "lock_wait_s", "io_wait_s",
                                        "sleep_s", "runnable_s", "other_s",    "gil_held_s"};
    const struct table *table = report->table;
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"life", "CPU", "GIL", "locks", "I/O", "sleep", "runnable", "other",
                                "held GIL", "thread", "tid"});
    for (size_t row = 0; row < shown; row++) {
        int64_t life_ns = table_number(table, row, "life_s");
        for (size_t i = 0; i < COUNT_OF(times); i++) {
            int64_t time_ns = table_number(table, row, times[i]);
            grid_add_time(&grid,
                          i > 0 && time_ns > life_ns / 3 ? STYLE_STRONG
                          : time_ns < life_ns / 100      ? STYLE_FAINT
                                                         : STYLE_PLAIN,
                          time_ns);
        }
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "thread"));
        grid_add(&grid, STYLE_FAINT, "%" PRId64, table_number(table, row, "tid"));
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "thread");
}

static void add_place(struct grid *grid, const struct report *report, const struct wait_place *place)
{
    const struct table *table = report->table;
    struct frame_label label = table_label(table, place->row);
    const char *object = table_text(table, place->row, "object"),
               *thread = table_text(table, place->row, "releasing_thread");
    grid_add_time(grid, place->is_idle ? STYLE_FAINT : STYLE_STRONG, place->wait_ns);
    grid_add(grid, STYLE_PLAIN, "%s", units_format_count(place->count).text);
    grid_add_time(grid, STYLE_PLAIN, place->max_ns);
    grid_add(grid, STYLE_MARKER, "%s%s%s", place->objects > 1 ? units_format_count(place->objects).text : "",
             place->objects > 1 ? " × " : "", object);
    grid_add(grid, text_style(&label), "%s", text_name(report, &label));
    grid_add_place(grid, report, &label);
    grid_add(grid, STYLE_PLAIN, "%s%s%s", table_text(table, place->row, "released_by"), *thread ? " on " : "",
             thread);
    grid_add(grid, STYLE_PLAIN, "%s", table_text(table, place->row, "group"));
    grid_add(grid, place->is_idle ? STYLE_FAINT : STYLE_WARNING, "%s",
             place->is_idle      ? "idle"
             : place->unfinished ? "still waiting"
                                 : "");
}

void draw_waits(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,     FIT_RIGHT,   FIT_SPARE,   FIT_CUT_END, FIT_CUT_END,
                                    FIT_CUT_START, FIT_CUT_END, FIT_CUT_END, FIT_LEFT};
    SCOPED(drop_vec) wait_place_vec places = {0};
    bool as_they_are = report->limit == 0 || report->selection->query->sort;
    for (size_t row = 0; as_they_are && row < report->table->rows.count; row++)
        vec_push(&places, wait_place_of_row(report->table, row));
    if (!as_they_are)
        wait_places_find(report->table, &places);
    size_t shown = MIN(places.count, text_row_limit(report, USUAL_ROWS));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"waited", "count", "longest", "for", "in", "where", "ended by", "group", ""});
    for (size_t i = 0; places.at && i < shown; i++)
        add_place(&grid, report, &places.at[i]);
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, places.count - shown, "row");
}

void draw_gil(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_CUT_END, FIT_CUT_END, FIT_CUT_START};
    const struct table *table = report->table;
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"others waited", "held", "group", "function", "where"});
    for (size_t row = 0; row < shown; row++) {
        struct frame_label label = table_label(table, row);
        grid_add_time(&grid, STYLE_STRONG, table_number(table, row, "blocked_others_s"));
        grid_add_time(&grid, STYLE_PLAIN, table_number(table, row, "held_s"));
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
        grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(&grid, report, &label);
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "row");
}
