#include "analysis/views/range_layout.h"

#include <inttypes.h>

#include "common/base/units.h"

enum { DEEPEST_INDENT = 16 };

void range_layout_adjust_name(struct shown_cell *cell)
{
    if (!cell->text.count)
        shown_cell_set(cell, "(unnamed)");
}

struct shown_column range_layout_domain(const struct shown_rows *rows)
{
    bool all_are_default = true;
    for (size_t row = 0; row < rows->count && all_are_default; row++)
        all_are_default = strcmp(table_text(rows->table, row, "domain"), DEFAULT_DOMAIN) == 0;
    return (struct shown_column){.name = "domain", .style = STYLE_FAINT, .is_hidden = all_are_default};
}

static void describe_duration(struct shown_cell *cell)
{
    if (strcmp(shown_cell_text(cell, "style"), "mark") == 0) {
        shown_cell_set(cell, "mark");
        cell->style = STYLE_FAINT;
    } else {
        shown_cell_set(cell, "%s%s", shown_cell_is_true(cell, "unfinished") ? "over " : "",
                       units_format_time((double)cell->number / 1e9).text);
    }
}

static void indent_name(struct shown_cell *cell)
{
    int depth = (int)MIN((uint64_t)shown_cell_number(cell, "depth"), DEEPEST_INDENT);
    range_layout_adjust_name(cell);
    shown_cell_set(cell, "%*s%s", 2 * depth, "", buffer_text(&cell->text));
}

static void add_tid(struct shown_cell *cell)
{
    buffer_printf(&cell->text, " (%" PRId64 ")", shown_cell_number(cell, "tid"));
}

void range_layout_choose_instance_columns(const struct shown_rows *rows, bool indents, shown_column_vec *out)
{
    bool has_one_thread = !layout_values_differ(rows, "tid");
    const struct shown_column shown[] = {
        {.name = "start_s"},
        {.name = "duration_s", .style = STYLE_STRONG, .adjust = describe_duration},
        {.name = "name", .style = STYLE_MARKER, .adjust = indents ? indent_name : range_layout_adjust_name},
        {.name = "payload"},
        range_layout_domain(rows),
        {.name = "category", .style = STYLE_FAINT},
        {.name = "thread", .style = STYLE_FAINT, .is_hidden = has_one_thread, .adjust = add_tid},
    };
    layout_show(out, shown, COUNT_OF(shown));
}
