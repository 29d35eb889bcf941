// `plait report timeline` as text. The table has a row for each bin of time, and a `section` of rows for each
// series, such as one thread. A single series is drawn as a column chart. Several are drawn as one line of
// blocks each, all to the same scale. Metrics that have stacks (times and allocations) are summed over bins.
// The others, such as the resident size or an NVTX counter, are levels, of which the maximum is shown.
#include <math.h>

#include "analysis/findings/findings.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/text/text_views.h"

enum {
    CHART_HEIGHT = 8,
    USUAL_SERIES = 20,
    USUAL_ROWS = 20,
    WIDEST_CHART = 120,
    AXIS_WIDTH = 13,
    LEGEND_WIDTH = 36
};

struct chart {
    const struct table *table;
    enum metric metric;
    bool has_tasks; // suspended tasks count beside threads
    size_t bins;    // of one series
    size_t merged;  // how many bins make one column of the chart
    size_t stretch; // how many characters wide a column is
    double bottom, top;
};

static double value_in(const struct table *table, size_t row)
{
    const struct cell *cell = table_cell(table, row, "value");
    if (cell->absent)
        return NAN;
    return cell->is_json ? strtod(cell->text, NULL) : (double)cell->number;
}

// Busy cores, bytes allocated or the largest value, in the column that begins at `row`. `end` is where its
// series ends.
static double height(const struct chart *chart, size_t row, size_t end)
{
    double sum = 0, most = NAN;
    size_t last = MIN(row + chart->merged, end) - 1;
    for (size_t i = row; i <= last; i++) {
        sum += value_in(chart->table, i);
        most = fmax(most, value_in(chart->table, i));
    }
    if (!metric_has_stacks(chart->metric))
        return most;
    if (metric_is_bytes(chart->metric))
        return sum;
    // The last bin may be a sliver, in which one sample would look like many cores.
    int64_t span_ns = table_number(chart->table, last, "end_s") - table_number(chart->table, row, "start_s");
    int64_t bin_ns = table_number(chart->table, 0, "end_s") - table_number(chart->table, 0, "start_s");
    return sum / (double)MAX(MAX(span_ns, bin_ns), 1);
}

static struct chart lay_out(const struct report *report, size_t margin)
{
    const struct table *table = report->table;
    struct chart chart = {.table = table,
                          .metric = report->selection->query->metric,
                          .has_tasks = report->selection->totals.task_wait_ns > 0,
                          .bins = 1};
    while (chart.bins < table->rows.count && table->rows.at[chart.bins].section == 0)
        chart.bins++;
    size_t room = report->width ? MIN(MAX(report->width, margin + 1) - margin, WIDEST_CHART) : 80;
    chart.merged = MAX((chart.bins + room - 1) / room, 1);
    chart.stretch = MIN(MAX(room / chart.bins, 1), 4);
    for (size_t first = 0; first < table->rows.count; first += chart.bins)
        for (size_t row = first; row < first + chart.bins; row += chart.merged) {
            chart.top = fmax(chart.top, height(&chart, row, first + chart.bins));
            chart.bottom = fmin(chart.bottom, height(&chart, row, first + chart.bins));
        }
    return chart;
}

// Adds one line of a chart that is `lines` high, counting from its foot. The series begins at the row
// `first`.
static void add_blocks(buffer *out, const struct chart *chart, size_t first, int line, int lines)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    for (size_t row = first; row < first + chart->bins; row += chart->merged) {
        double value = height(chart, row, first + chart->bins) - chart->bottom;
        long eighths =
            value > 0 ? MAX(lround(value / (chart->top - chart->bottom) * lines * 8), 1) - 8L * line : 0;
        for (size_t i = 0; i < chart->stretch; i++)
            buffer_add_text(out, blocks[MAX(MIN(eighths, 8), 0)]);
    }
}

static struct short_text amount(enum metric metric, double value)
{
    struct short_text text = {0};
    if (metric != METRIC_COUNTER)
        return metric_is_bytes(metric) ? units_format_size(value) : units_format_time(value / 1e9);
    bool is_long_but_legible = fabs(value) >= 1e5 && fabs(value) < 1e10;
    if (!isnan(value))
        snprintf(text.text, sizeof text.text, is_long_but_legible ? "%.0f" : "%.5g", value);
    return text;
}

static struct short_text scale(const struct chart *chart, double value)
{
    struct short_text text = amount(chart->metric, value);
    if (chart->has_tasks)
        snprintf(text.text, sizeof text.text, "%.1f at once", value);
    else if (chart->metric <= METRIC_WAIT)
        snprintf(text.text, sizeof text.text, "%.2f %s", value,
                 chart->metric == METRIC_CPU ? "cores" : "threads");
    return text;
}

static void add_time_axis(struct grid *grid, const struct chart *chart)
{
    struct short_text from = units_format_time((double)table_number(chart->table, 0, "start_s") / 1e9);
    struct short_text to =
        units_format_time((double)table_number(chart->table, chart->bins - 1, "end_s") / 1e9);
    int width = (int)((chart->bins + chart->merged - 1) / chart->merged * chart->stretch);
    grid_add(grid, STYLE_FAINT, "%s %*s", from.text, MAX(width - (int)strlen(from.text) - 1, 0), to.text);
}

static void draw_columns(struct page *page, const struct report *report)
{
    struct chart chart = lay_out(report, AXIS_WIDTH);
    struct grid grid;
    grid_begin(&grid, 2, (const enum fit[]){FIT_RIGHT, FIT_CUT_END}, NULL);
    for (int line = CHART_HEIGHT - 1; line >= 0; line--) {
        SCOPED(drop_vec) buffer blocks = {0};
        add_blocks(&blocks, &chart, 0, line, CHART_HEIGHT);
        bool has_label = (line + 1) % 4 == 0;
        double top_of_line = chart.bottom + (chart.top - chart.bottom) * (line + 1) / CHART_HEIGHT;
        grid_add(&grid, STYLE_FAINT, "%s", has_label ? scale(&chart, top_of_line).text : "");
        grid_add(&grid, STYLE_PYTHON, "%s", buffer_text(&blocks));
    }
    grid_skip_to(&grid, 1);
    add_time_axis(&grid, &chart);
    grid_draw(&grid, page);
}

static void add_series_name(struct grid *grid, const struct table *table, size_t row)
{
    const char *group = table_text(table, row, "group");
    const char *name = table_optional_text(table, row, "counter");
    if (table_has_column(table, "function")) {
        struct frame_label label = table_label(table, row);
        name = frame_label_name(&label);
    }
    const char *scope = table_optional_text(table, row, "scope");
    grid_add(grid, STYLE_PLAIN, "%s%s%s%s%s", group, *group && *name ? ", " : "", name, *scope ? " of " : "",
             scope);
}

static const char *heading_of_sums(enum metric metric)
{
    if (metric == METRIC_CPU)
        return "CPU";
    if (!metric_has_stacks(metric))
        return "most";
    return metric_is_bytes(metric) ? "size" : "time";
}

static void draw_series(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    struct chart chart = lay_out(report, LEGEND_WIDTH);
    struct grid grid;
    grid_begin(&grid, 3, (const enum fit[]){FIT_CUT_END, FIT_RIGHT, FIT_LEFT},
               (const char *[]){"", heading_of_sums(chart.metric), ""});
    size_t series = table->rows.count / chart.bins;
    size_t shown = MIN(series, text_row_limit(report, USUAL_SERIES));
    for (size_t first = 0; first < shown * chart.bins; first += chart.bins) {
        double value = metric_has_stacks(chart.metric) ? 0 : NAN;
        for (size_t row = first; row < first + chart.bins; row++)
            value = metric_has_stacks(chart.metric) ? value + value_in(table, row)
                                                    : fmax(value, value_in(table, row));
        SCOPED(drop_vec) buffer blocks = {0};
        add_blocks(&blocks, &chart, first, 0, 1);
        add_series_name(&grid, table, first);
        grid_add(&grid, STYLE_STRONG, "%s", amount(chart.metric, value).text);
        grid_add(&grid, STYLE_PYTHON, "%s", buffer_text(&blocks));
    }
    grid_skip_to(&grid, 2);
    add_time_axis(&grid, &chart);
    grid_draw(&grid, page);
    page_paragraph(page, STYLE_FAINT, 0, "A full block is %s.", scale(&chart, chart.top).text);
    text_left_out(page, series - shown, "group");
}

// After --sort the bins are out of order and would make no chart, so they are listed.
static void draw_bins(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    struct grid grid = {0};
    grid_add_column(&grid, table_column(table, "start_s")->heading, FIT_RIGHT);
    grid_add_column(&grid, table_column(table, "end_s")->heading, FIT_RIGHT);
    grid_add_column(&grid, table_column(table, "value")->heading, FIT_RIGHT);
    grid_add_column(&grid, "group", FIT_CUT_END);
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    for (size_t row = 0; row < shown; row++) {
        grid_add(&grid, STYLE_PLAIN, "%.3f s", (double)table_number(table, row, "start_s") / 1e9);
        grid_add(&grid, STYLE_PLAIN, "%.3f s", (double)table_number(table, row, "end_s") / 1e9);
        grid_add(&grid, STYLE_STRONG, "%s",
                 amount(report->selection->query->metric, value_in(table, row)).text);
        add_series_name(&grid, table, row);
    }
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "bin");
}

void draw_timeline(struct page *page, const struct report *report)
{
    const struct query *query = report->selection->query;
    const struct table *table = report->table;
    bool several = query->group_by || table->rows.at[table->rows.count - 1].section;
    page_gap(page);
    if (query->metric == METRIC_COUNTER && !several) {
        const char *unit = table_text(table, 0, "unit"), *scope = table_text(table, 0, "scope");
        page_line(page, STYLE_STRONG, "%s%s%s%s%s", table_text(table, 0, "counter"), *scope ? " of " : "",
                  scope, *unit ? ", in " : "", unit);
    }
    if (query->sort)
        draw_bins(page, report);
    else if (several)
        draw_series(page, report);
    else
        draw_columns(page, report);
    const struct selection *selection = report->selection;
    if (query->metric == METRIC_PEAK || query->metric == METRIC_LIVE || query->metric == METRIC_TOUCHED)
        page_paragraph(page, STYLE_FAINT, 0,
                       "They stand where they were allocated; --metric heap shows the size over time.");
    if (query->metric == METRIC_HEAP)
        page_paragraph(page, STYLE_FAINT, 0, "%s", findings_describe_sampling(selection));
    if (query->metric >= METRIC_HEAP && query->metric <= METRIC_PSS && selection->result->memory_limit)
        page_paragraph(page, STYLE_PLAIN, 0, "The control group's limit is %s.",
                       findings_size(selection, selection->result->memory_limit));
}
