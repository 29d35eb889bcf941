// The views of the threading analysis: threads, waits and utilization.
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/text/text_views.h"

enum { USUAL_ROWS = 20, LONGEST_PATH = 32 };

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

static void add_wait(struct grid *grid, const struct report *report, size_t row, bool with_costs)
{
    const struct table *table = report->table;
    struct frame_label label = table_label(table, row);
    bool is_idle = strcmp(table_text(table, row, "idle"), "true") == 0;
    int64_t objects = table_has_column(table, "objects") ? table_number(table, row, "objects") : 1;
    const char *function = table_text(table, row, "released_by"),
               *thread = table_text(table, row, "releasing_thread");
    grid_add_time(grid, is_idle ? STYLE_FAINT : STYLE_STRONG, table_number(table, row, "wait_s"));
    grid_add_time(grid, STYLE_PLAIN, with_costs ? table_number(table, row, "costly_s") : 0);
    grid_add(grid, STYLE_PLAIN, "%s%s", strcmp(table_text(table, row, "estimated"), "true") == 0 ? "~" : "",
             units_format_count(table_number(table, row, "count")).text);
    grid_add_time(grid, STYLE_PLAIN, table_number(table, row, "max_s"));
    const char *object = table_text(table, row, "object");
    bool is_file = *object == '/';
    object = is_file ? text_short_path(report, object) : object;
    bool is_cut = is_file && strlen(object) > LONGEST_PATH;
    if (is_file && objects > 1)
        grid_add(grid, STYLE_MARKER, "%s files, as %s", units_format_count(objects).text,
                 text_file_name(object));
    else if (objects > 1)
        grid_add(grid, STYLE_MARKER, "%s × %s", units_format_count(objects).text, object);
    else
        grid_add(grid, STYLE_MARKER, "%s%s", is_cut ? "…/" : "", is_cut ? text_file_name(object) : object);
    grid_add(grid, text_style(&label), "%s", text_name(report, &label));
    grid_add_place(grid, report, &label);
    if (table_number(table, row, "from_other_process"))
        grid_add(grid, STYLE_PLAIN, "%s%spid %" PRId64, function, *function ? " in " : "",
                 table_number(table, row, "released_by_pid"));
    else
        grid_add(grid, STYLE_PLAIN, "%s%s%s", function, *function && *thread ? " on " : "", thread);
    grid_add(grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
    bool is_open = table_number(table, row, "stuck") || (!is_idle && table_number(table, row, "unfinished"));
    grid_add(grid, is_open ? STYLE_WARNING : STYLE_FAINT, "%s",
             is_open   ? "still waiting"
             : is_idle ? "idle"
                       : "");
}

void draw_waits(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,   FIT_RIGHT,     FIT_RIGHT,   FIT_SPARE,   FIT_CUT_END,
                                    FIT_CUT_END, FIT_CUT_START, FIT_CUT_END, FIT_CUT_END, FIT_LEFT};
    size_t shown = MIN(report->table->rows.count, text_row_limit(report, USUAL_ROWS));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"waited", "costly", "count", "longest", "for", "in", "where", "ended by",
                                "group", ""});
    bool with_costs = false; // only if they explain the order
    for (size_t row = 1; row < shown; row++)
        with_costs |=
            table_number(report->table, row, "costly_s") &&
            table_number(report->table, row, "wait_s") > table_number(report->table, row - 1, "wait_s");
    for (size_t row = 0; row < shown; row++)
        add_wait(&grid, report, row, with_costs);
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, report->table->rows.count + report->table->left_out - shown, "row");
}

// Numbers of CPUs that never occurred are left out.
void draw_utilization(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_RIGHT, FIT_OPTIONAL, FIT_RIGHT};
    const struct table *table = report->table;
    const struct totals *totals = &report->selection->totals;
    page_paragraph(page, STYLE_PLAIN, 0, "%s", findings_describe_use(report->selection));
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"busy CPUs", "time", "share", "", "oversubscribed"});
    for (size_t row = 0; row < MIN(table->rows.count, text_row_limit(report, SIZE_MAX)); row++) {
        int64_t elapsed_ns = table_number(table, row, "elapsed_s");
        if (!elapsed_ns)
            continue;
        grid_add(&grid, STYLE_STRONG, "%" PRId64, table_number(table, row, "busy_cpus"));
        grid_add_time(&grid, STYLE_PLAIN, elapsed_ns);
        grid_add_part(&grid, STYLE_NATIVE, elapsed_ns, totals->to_ns - totals->from_ns - totals->paused_ns);
        grid_add_time(&grid, STYLE_WARNING, table_number(table, row, "oversubscribed_s"));
    }
    page_gap(page);
    grid_draw(&grid, page);
}
