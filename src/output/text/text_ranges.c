// The views of ranges: ranges, events and outliers.
#include <inttypes.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "output/text/text_views.h"

enum { USUAL_RANGES = 20, USUAL_INSTANCES = 5, USUAL_CAUSES = 12, DEEPEST_INDENT = 16 };

static const char *name_in(const struct table *table, size_t row)
{
    return *table_text(table, row, "name") ? table_text(table, row, "name") : "(unnamed)";
}

static bool differs(const struct table *table, size_t rows, const char *column)
{
    for (size_t row = 1; row < rows; row++)
        if (table_text(table, row, column) != table_text(table, 0, column) ||
            table_number(table, row, column) != table_number(table, 0, column))
            return true;
    return false;
}

static void add_domain(struct grid *grid, const struct table *table, size_t row, bool several)
{
    const char *domain = table_text(table, row, "domain");
    grid_add(grid, STYLE_FAINT, "%s", several || strcmp(domain, DEFAULT_DOMAIN) != 0 ? domain : "");
}

void draw_ranges(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT,   FIT_OPTIONAL, FIT_RIGHT,  FIT_RIGHT, FIT_SPARE,
                                    FIT_RIGHT, FIT_SPARE,   FIT_RIGHT,    FIT_RIGHT,  FIT_RIGHT, FIT_SPARE,
                                    FIT_SPARE, FIT_CUT_END, FIT_CUT_END,  FIT_CUT_END};
    static const char *const sizes[] = {"allocated_bytes", "peak_bytes", "live_bytes"};
    static const char *const times[] = {"median_s", "p99_s", "max_s", "self_s", "cpu_s", "wait_s"};
    const struct table *table = report->table;
    const struct totals *totals = &report->selection->totals;
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_RANGES));
    // Ranges on several threads can add up to more than the run.
    int64_t whole_ns = totals->to_ns - totals->from_ns;
    for (size_t row = 0; row < table->rows.count; row++)
        whole_ns = MAX(whole_ns, table_number(table, row, "total_s"));
    bool of_the_run = whole_ns == totals->to_ns - totals->from_ns,
         several_domains = differs(table, shown, "domain");
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"total", of_the_run ? "of run" : "of most", "", "count", "median", "p99",
                                "max", "self", "CPU", "waits", "allocated", "at peak", "live", "range",
                                "domain", "group"});
    for (size_t row = 0; row < shown; row++) {
        grid_add_time(&grid, STYLE_STRONG, table_number(table, row, "total_s"));
        grid_add_part(&grid, STYLE_MARKER, table_number(table, row, "total_s"), whole_ns);
        grid_add(&grid, STYLE_PLAIN, "%s", units_format_count(table_number(table, row, "count")).text);
        for (size_t i = 0; i < COUNT_OF(times); i++)
            grid_add_time(&grid, STYLE_PLAIN, table_number(table, row, times[i]));
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            grid_add_size(&grid, STYLE_PLAIN, table_number(table, row, sizes[i]));
        grid_add(&grid, STYLE_MARKER, "%s", name_in(table, row));
        add_domain(&grid, table, row, several_domains);
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "range");
}

static void draw_instances(struct page *page, const struct table *table, size_t shown, bool as_tree)
{
    static const enum fit fits[] = {FIT_RIGHT,   FIT_RIGHT,   FIT_CUT_END, FIT_CUT_END,
                                    FIT_CUT_END, FIT_CUT_END, FIT_CUT_END};
    bool several_domains = differs(table, shown, "domain"), several_threads = differs(table, shown, "tid");
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"start", "took", "range", "payload", "domain", "category", "thread"});
    for (size_t row = 0; row < shown; row++) {
        grid_add(&grid, STYLE_PLAIN, "%.6f s", (double)table_number(table, row, "start_s") / 1e9);
        if (strcmp(table_text(table, row, "style"), "mark") == 0)
            grid_add(&grid, STYLE_FAINT, "mark");
        else
            grid_add(&grid, STYLE_STRONG, "%s%s",
                     strcmp(table_text(table, row, "unfinished"), "true") == 0 ? "over " : "",
                     units_format_time((double)table_number(table, row, "duration_s") / 1e9).text);
        int indent = as_tree ? (int)MIN((uint64_t)table_number(table, row, "depth"), DEEPEST_INDENT) : 0;
        grid_add(&grid, STYLE_MARKER, "%*s%s", 2 * indent, "", name_in(table, row));
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "payload"));
        add_domain(&grid, table, row, several_domains);
        grid_add(&grid, STYLE_FAINT, "%s", table_text(table, row, "category"));
        if (several_threads)
            grid_add(&grid, STYLE_FAINT, "%s (%" PRId64 ")", table_text(table, row, "thread"),
                     table_number(table, row, "tid"));
        grid_skip_to(&grid, 0);
    }
    page_gap(page);
    grid_draw(&grid, page);
}

void draw_events(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    size_t shown = MIN(table->rows.count, text_row_limit(report, TEXT_USUAL_EVENTS));
    draw_instances(page, table, shown, !report->selection->query->sort);
    text_left_out(page, table->rows.count - shown + table->left_out, "event");
}

static int64_t excess_ns(const struct table *table, size_t row)
{
    return table_number(table, row, "slow_s") - table_number(table, row, "typical_s");
}

static void draw_causes(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,   FIT_RIGHT,     FIT_RIGHT,  FIT_LEFT,
                                    FIT_CUT_END, FIT_CUT_START, FIT_CUT_END};
    const struct table *table = report->table;
    bool several_processes = differs(table, table->rows.count, "pid");
    size_t shown = 0;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"more", "slow", "typical", "wait", "function", "where", "meanwhile, on"});
    for (size_t row = 0; row < table->rows.count && shown < text_row_limit(report, USUAL_CAUSES); row++) {
        if (report->limit == LIMIT_DEFAULT && row > 0 &&
            (table_number(table, row, "encloses") || excess_ns(table, row) < excess_ns(table, 0) / 50))
            continue;
        struct frame_label label = table_label(table, row);
        grid_add_time(&grid, STYLE_STRONG, excess_ns(table, row));
        grid_add_time(&grid, STYLE_PLAIN, table_number(table, row, "slow_s"));
        grid_add_time(&grid, STYLE_PLAIN, table_number(table, row, "typical_s"));
        const char *state = table_text(table, row, "state");
        grid_add(&grid, STYLE_MARKER, "%s",
                 strcmp(state, "cpu") == 0 || strcmp(state, "other") == 0 ? "" : state);
        grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(&grid, report, &label);
        if (strcmp(table_text(table, row, "own"), "true") == 0)
            grid_skip_to(&grid, 0);
        else if (several_processes)
            grid_add(&grid, STYLE_FAINT, "%s, pid %" PRId64, table_text(table, row, "thread"),
                     table_number(table, row, "pid"));
        else
            grid_add(&grid, STYLE_FAINT, "%s", table_text(table, row, "thread"));
        shown++;
    }
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2,
                   "What they did more of than typical ones, per instance; the likeliest cause first");
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "row");
}

void draw_outliers(struct page *page, const struct report *report)
{
    const struct table *instances = report->table->appendix;
    page_gap(page);
    if (!instances->rows.count) {
        page_paragraph(page, STYLE_PLAIN, 0, "Nothing to show: no instance that finished is slow.");
        return;
    }
    page_paragraph(page, STYLE_STRONG, 2, "The slowest %s of %s; the median took %s",
                   units_format_count((int64_t)instances->rows.count).text,
                   units_format_count(table_number(instances, 0, "of")).text,
                   units_format_time((double)table_number(instances, 0, "median_s") / 1e9).text);
    size_t shown = MIN(instances->rows.count, text_row_limit(report, USUAL_INSTANCES));
    draw_instances(page, instances, shown, false);
    text_left_out(page, instances->rows.count - shown, "instance");
    if (report->table->rows.count)
        draw_causes(page, report);
}
