// `plait report source` as text: the lines of each file, with their time in the margin. The table has a row
// for each source line, and a `section` of rows for each group of --group-by.
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "output/text/text_table.h"

enum { CONTEXT = 2 }; // lines on each side of a hot one

static bool is_same_file(const struct table *table, size_t row, size_t other)
{
    return table_text(table, row, "file") == table_text(table, other, "file") &&
           table->rows.at[row].section == table->rows.at[other].section;
}

static int compare_totals(const void *left, const void *right, void *table)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    int64_t a_total = table_number(table, a, "total"), b_total = table_number(table, b, "total");
    return a_total != b_total ? COMPARE(b_total, a_total) : COMPARE(a, b);
}

// Sets `shown` for the rows to print, and returns their number. If the limit does not allow all, it takes the
// hottest lines first, and then their neighbours.
static size_t choose_lines(const struct report *report, bool *shown)
{
    struct table *table = report->table;
    size_t count = table->rows.count;
    size_t limit = text_row_limit(report, report->view->layout->usual_rows);
    size_t chosen = 0;
    if (count <= limit || report->selection->query->sort) {
        memset(shown, true, MIN(count, limit));
        return MIN(count, limit);
    }
    SCOPED(drop_memory) size_t *hottest = alloc_zeroed(count, sizeof *hottest);
    for (size_t row = 0; row < count; row++)
        hottest[row] = row;
    qsort_r(hottest, count, sizeof *hottest, compare_totals, table);
    for (size_t distance = 0; distance <= CONTEXT; distance++) {
        for (size_t i = 0; i < count && table_number(table, hottest[i], "total"); i++) {
            const size_t neighbours[] = {hottest[i] - distance, hottest[i] + distance};
            for (const size_t *row = neighbours; row < neighbours + COUNT_OF(neighbours); row++) {
                if (*row < count && !shown[*row] && chosen < limit && is_same_file(table, *row, hottest[i])) {
                    shown[*row] = true;
                    chosen++;
                }
            }
        }
    }
    return chosen;
}

static void draw_file(struct page *page, const struct report *report, const bool *shown, size_t first,
                      size_t end)
{
    const struct table *table = report->table;
    if (!memchr(shown + first, true, end - first))
        return;
    struct text_table text;
    text_table_begin(&text, report, table, report->view->layout);
    size_t line_column = text.grid.fits.count - 2; // the source text follows it
    int64_t last_line = 0;
    bool has_text = false;
    for (size_t row = first; row < end; row++) {
        has_text |= *table_text(table, row, "text") != '\0';
        if (!shown[row])
            continue;
        if (last_line && table_number(table, row, "line") != last_line + 1 &&
            !report->selection->query->sort) {
            grid_skip_to(&text.grid, line_column);
            grid_add(&text.grid, STYLE_FAINT, "⋮");
            grid_end_row(&text.grid);
        }
        text_table_add_row(&text, row);
        last_line = table_number(table, row, "line");
    }
    const char *group = table_text(table, first, "group");
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2, "%s%s%s%s",
                   layout_short_path(report->selection->result, table_text(table, first, "file")),
                   *group ? " in " : "", group, has_text ? "" : " (its text is not in the result)");
    text_table_draw(&text, page);
}

void draw_source(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    SCOPED(drop_memory) bool *shown = alloc_zeroed(table->rows.count, sizeof *shown);
    size_t chosen = choose_lines(report, shown);
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        while (end < table->rows.count && is_same_file(table, end, first))
            end++;
        draw_file(page, report, shown, first, end);
    }
    text_left_out(page, table->rows.count - chosen, report->view->layout->noun);
}
