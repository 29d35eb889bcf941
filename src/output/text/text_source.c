// The source view as text: the lines of each file, with their time in the margin.
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "output/text/text_views.h"

enum { USUAL_ROWS = 60, CONTEXT = 2, TAB_WIDTH = 4 };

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

// If not all lines fit: the hottest, and then what stands around them. Returns how many were chosen.
static size_t choose_lines(const struct report *report, bool *shown)
{
    struct table *table = report->table;
    size_t count = table->rows.count, limit = text_row_limit(report, USUAL_ROWS), chosen = 0;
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

static void add_line(struct grid *grid, const struct report *report, size_t row)
{
    const struct table *table = report->table;
    int64_t self = table_number(table, row, "self"), total = table_number(table, row, "total"),
            native = table_number(table, row, "native");
    SCOPED(drop_vec) buffer text = {0};
    for (const char *c = table_text(table, row, "text"); *c; c++) {
        if (*c == '\t')
            buffer_printf(&text, "%*s", (int)(TAB_WIDTH - text.count % TAB_WIDTH), "");
        else
            buffer_add(&text, c, 1);
    }
    grid_add_value(grid, report, STYLE_STRONG, total);
    grid_add_busy_share(grid, report, native * 2 > self ? STYLE_NATIVE : STYLE_PYTHON,
                        total - table_number(table, row, "idle_total"));
    grid_add_value(grid, report, STYLE_PYTHON, self - native);
    grid_add_value(grid, report, STYLE_NATIVE, native);
    grid_add(grid, STYLE_FAINT, "%d", (int)table_number(table, row, "line"));
    grid_add(grid, total ? STYLE_PLAIN : STYLE_FAINT, "%s", buffer_text(&text));
}

static void draw_file(struct page *page, const struct report *report, const bool *shown, size_t first,
                      size_t end)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_OPTIONAL, FIT_RIGHT,
                                    FIT_RIGHT, FIT_RIGHT, FIT_CUT_END};
    enum { LINE_COLUMN = 5 };
    const struct table *table = report->table;
    if (!memchr(shown + first, true, end - first))
        return;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"total", "share", "", "Python", "native", "line", ""});
    int64_t last_line = 0;
    bool has_text = false;
    for (size_t row = first; row < end; row++) {
        has_text |= *table_text(table, row, "text") != '\0';
        if (!shown[row])
            continue;
        if (last_line && table_number(table, row, "line") != last_line + 1 &&
            !report->selection->query->sort) {
            grid_skip_to(&grid, LINE_COLUMN);
            grid_add(&grid, STYLE_FAINT, "⋮");
            grid_skip_to(&grid, 0);
        }
        add_line(&grid, report, row);
        last_line = table_number(table, row, "line");
    }
    const char *group = table_text(table, first, "group");
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2, "%s%s%s%s",
                   text_short_path(report, table_text(table, first, "file")), *group ? " in " : "", group,
                   has_text ? "" : " (its text is not in the result)");
    grid_draw(&grid, page);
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
    text_left_out(page, table->rows.count - chosen, "line");
}
