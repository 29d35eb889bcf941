// `plait report outliers` as text. A range is a span of time that the program marks through NVTX or ITT, and
// an instance is one run of it. First come the slowest instances, from the report's second table
// (`appendix`). Then come the likely causes: the functions in which they spent more time than the other,
// typical instances.
#include "output/text/text_table.h"

// How much longer a slow instance spent in the row's function than a typical instance did.
static int64_t excess_ns(const struct table *table, size_t row)
{
    return table_number(table, row, "slow_s") - table_number(table, row, "typical_s");
}

// Whether the row's function only calls ("encloses") the real cause, or has under 2% of the first row's
// excess.
static bool is_minor(const struct table *table, size_t row)
{
    return row > 0 &&
           (table_number(table, row, "encloses") || excess_ns(table, row) < excess_ns(table, 0) / 50);
}

static void draw_causes(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    struct text_table text;
    text_table_begin(&text, report, table, report->view->layout);
    size_t shown = 0;
    for (size_t row = 0; row < table->rows.count && shown < text.rows.count; row++) {
        if (report->limit == LIMIT_DEFAULT && is_minor(table, row))
            continue;
        text_table_add_row(&text, row);
        shown++;
    }
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2,
                   "What they did more of than typical ones, per instance; the likeliest cause first");
    page_gap(page);
    text_table_draw(&text, page);
    text_left_out(page, table->rows.count - shown, report->view->layout->noun);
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
    text_draw_laid_out(page, report, instances, report->view->appendix_layout);
    if (report->table->rows.count)
        draw_causes(page, report);
}
