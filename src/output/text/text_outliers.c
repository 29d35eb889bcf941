// The outliers view as text: the slowest instances of a range, and then the likely causes.
#include "output/text/text_table.h"

// How much longer the slow instances spent there than the typical ones.
static int64_t excess_ns(const struct table *table, size_t row)
{
    return table_number(table, row, "slow_s") - table_number(table, row, "typical_s");
}

// A function that only calls the cause, or that has little beside the first row.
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
