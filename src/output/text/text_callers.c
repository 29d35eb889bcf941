// `plait report callers` as text. For each group of --group-by it shows the chosen function's total and self
// time, a table of its callers and a table of its callees. Each such list is one `section` of the rows.
#include "output/text/text_table.h"

static bool begins_group(const struct table *table, size_t row)
{
    const char *group = table_text(table, row, "group");
    return row == 0 || (*group && group != table_text(table, row - 1, "group"));
}

static void draw_own_time(struct page *page, const struct report *report, size_t row)
{
    const struct table *table = report->table;
    const char *group = table_text(table, row, "group");
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2, "%s%s%s: %s in all, %s in itself",
                   report->selection->query->function, *group ? " in " : "", group,
                   text_value(report, table_number(table, row, "own_total")).text,
                   text_value(report, table_number(table, row, "own_self")).text);
}

// The rows from `first` to before `end` are all callers, or all callees.
static void draw_relatives(struct page *page, const struct report *report, size_t first, size_t end)
{
    const char *relation = table_text(report->table, first, "relation");
    struct text_table text;
    text_table_begin(&text, report, report->table, report->view->layout);
    grid_set_heading(&text.grid, text.function_column,
                     strcmp(relation, "caller") == 0 ? "called by" : "calls");
    size_t shown = MIN(end - first, text.rows.count);
    for (size_t row = first; row < first + shown; row++)
        text_table_add_row(&text, row);
    page_gap(page);
    text_table_draw(&text, page);
    text_left_out(page, end - first - shown, relation);
}

void draw_callers(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        while (end < table->rows.count && table->rows.at[end].section == table->rows.at[first].section)
            end++;
        if (begins_group(table, first))
            draw_own_time(page, report, first);
        draw_relatives(page, report, first, end);
    }
}
