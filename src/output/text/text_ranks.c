// The ranks view as text: the ranks, and then how evenly they share each range.
#include <inttypes.h>

#include "output/text/text_views.h"

enum { USUAL_RANKS = 32, USUAL_RANGES = 10 };

static void add_rank(struct grid *grid, const struct table *table, size_t row, const char *column)
{
    if (table_cell(table, row, column)->absent)
        grid_add(grid, STYLE_PLAIN, "%s", "");
    else
        grid_add(grid, STYLE_STRONG, "%" PRId64, table_number(table, row, column));
}

static void draw_imbalances(struct page *page, const struct report *report, const struct table *table)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_SPARE,    FIT_RIGHT,   FIT_RIGHT,
                                    FIT_RIGHT, FIT_OPTIONAL, FIT_CUT_END, FIT_CUT_END};
    static const char *const times[] = {"excess_s", "min_s", "typical_s", "max_s"};
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_RANGES));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"excess", "least", "typical", "most", "on rank", "host", "range", "domain"});
    for (size_t row = 0; row < shown; row++) {
        for (size_t i = 0; i < COUNT_OF(times); i++)
            grid_add_time(&grid, i ? STYLE_PLAIN : STYLE_STRONG, table_number(table, row, times[i]));
        add_rank(&grid, table, row, "slowest_rank");
        grid_add(&grid, STYLE_FAINT, "%s", table_text(table, row, "slowest_host"));
        grid_add(&grid, STYLE_MARKER, "%s", table_text(table, row, "name"));
        grid_add(&grid, STYLE_FAINT, "%s", table_text(table, row, "domain"));
    }
    page_gap(page);
    page_line(page, STYLE_STRONG, "Own time in each range");
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "range");
}

void draw_ranks(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_SPARE, FIT_RIGHT, FIT_SPARE,  FIT_RIGHT,
                                    FIT_RIGHT, FIT_SPARE, FIT_RIGHT, FIT_CUT_END};
    static const char *const times[] = {"elapsed_s", "cpu_s",           "wait_s",
                                        "own_s",     "communication_s", "busy_wait_s"};
    const struct table *table = report->table;
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_RANKS));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"rank", "elapsed", "CPU", "waits", "own", "communication", "busy wait",
                                "peak", "host"});
    for (size_t row = 0; row < shown; row++) {
        add_rank(&grid, table, row, "rank");
        for (size_t i = 0; i < COUNT_OF(times); i++)
            grid_add_time(&grid, STYLE_PLAIN, table_number(table, row, times[i]));
        grid_add_size(&grid, STYLE_PLAIN, table_number(table, row, "peak_bytes"));
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "host"));
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "rank");
    page_paragraph(page, STYLE_FAINT, 0,
                   "Own time is CPU and waits without communication, spinning and idling.");
    if (table->appendix->rows.count)
        draw_imbalances(page, report, table->appendix);
}
