// The memory view as text.
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/numbers.h"
#include "output/text/text_views.h"

enum { USUAL_ROWS = 20 };

static const struct size_column {
    const char *heading, *value, *error;
    enum metric metric;
} sizes[] = {
    {"at peak", "peak_bytes", "peak_error_bytes", METRIC_PEAK},
    {"live", "live_bytes", "live_error_bytes", METRIC_LIVE},
    {"allocated", "allocated_bytes", "allocated_error_bytes", METRIC_ALLOCATED},
    {"touched", "touched_bytes", "touched_error_bytes", METRIC_TOUCHED},
};

enum { PEAK, LIVE, ALLOCATED }; // indices of `sizes`

// Returns the index of the size by which the rows are ordered.
static size_t leading_size(const struct query *query)
{
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        bool leads =
            query->sort ? strcmp(query->sort, sizes[i].value) == 0 : query->metric == sizes[i].metric;
        if (leads)
            return i;
    }
    return PEAK;
}

// Adds two cells: the size, and its sampling error if that is worth showing.
static void add_estimate(struct grid *grid, const struct table *table, size_t row,
                         const struct size_column *column, enum style style)
{
    int64_t bytes = table_number(table, row, column->value);
    double error = bytes > 0 ? 100.0 * (double)table_number(table, row, column->error) / (double)bytes : 0;
    grid_add_size(grid, style, bytes);
    if (error >= 0.5)
        grid_add(grid, STYLE_FAINT, "±%.0f%%", error);
    else
        grid_add(grid, STYLE_FAINT, "%s", "");
}

void draw_memory(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,    FIT_LEFT,    FIT_RIGHT,    FIT_OPTIONAL, FIT_RIGHT,
                                    FIT_OPTIONAL, FIT_RIGHT,   FIT_OPTIONAL, FIT_RIGHT,    FIT_RIGHT,
                                    FIT_SPARE,    FIT_CUT_END, FIT_CUT_END,  FIT_CUT_START};
    const struct selection *selection = report->selection;
    const struct heap_sums *all = &selection->totals.heap;
    const struct table *table = report->table;
    page_paragraph(page, STYLE_PLAIN, 0, "%s at the peak, after %s · %s live %s · %s allocated",
                   findings_estimate(selection, all->peak),
                   findings_time(selection, selection->totals.peak_ns),
                   findings_estimate(selection, all->live), findings_describe_end(selection),
                   findings_estimate(selection, all->allocated));
    bool peak_misleads = heap_peak_misleads(selection);
    if (peak_misleads)
        page_paragraph(
            page, STYLE_PLAIN, 0,
            "Much of that was never touched, and took no memory. What was touched peaked at %s, after %s.",
            findings_estimate(selection, all->touched),
            findings_time(selection, selection->totals.touched_ns));
    page_paragraph(page, STYLE_PLAIN, 0, "%s", findings_describe_sampling(selection));

    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    // Three sizes are shown: the leading one, and then the first two others of peak, live and allocated.
    size_t first = leading_size(selection->query);
    size_t second = first == PEAK ? LIVE : PEAK;
    size_t third = first == PEAK || first == LIVE ? ALLOCATED : LIVE;
    const struct size_column *order[] = {&sizes[first], &sizes[second], &sizes[third]};
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){order[0]->heading, "", "share", "", order[1]->heading, "", order[2]->heading,
                                "", "touched", "freed", "blocks", "group", "function", "where"});
    for (size_t row = 0; row < shown; row++) {
        struct frame_label label = table_label(table, row);
        add_estimate(&grid, table, row, order[0], STYLE_STRONG);
        grid_add_part(&grid, text_style(&label), table_number(table, row, order[0]->value),
                      heap_sums_of(all, order[0]->metric).bytes);
        add_estimate(&grid, table, row, order[1], STYLE_PLAIN);
        add_estimate(&grid, table, row, order[2], STYLE_PLAIN);
        bool adds_touched = peak_misleads && order[0]->metric != METRIC_TOUCHED;
        grid_add_size(&grid, STYLE_PLAIN, adds_touched ? table_number(table, row, "touched_bytes") : 0);
        // In a span from the start, freed bytes are just allocated minus live, so they are left out.
        grid_add_size(&grid, STYLE_PLAIN, selection->from_ns ? table_number(table, row, "freed_bytes") : 0);
        grid_add(&grid, STYLE_PLAIN, "%s%s", table_number(table, row, "allocated_error_bytes") ? "~" : "",
                 units_format_count(table_number(table, row, "allocations")).text);
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
        grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(&grid, report, &label);
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "row");
}
