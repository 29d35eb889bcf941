#include "analysis/views/layout.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/base/text.h"

static bool holds_text(const struct column *column)
{
    return column->type == COLUMN_TEXT || column->type == COLUMN_FRAMES;
}

static void choose_default_columns(const struct shown_rows *rows, shown_column_vec *out)
{
    const struct table *table = rows->table;
    vec_each (column, &table->columns)
        if (column->heading && !holds_text(column))
            vec_push(out, {.name = column->name});
    vec_each (column, &table->columns)
        if (column->heading && holds_text(column))
            vec_push(out, {.name = column->name});
    if (table_has_column(table, "group"))
        vec_push(out, {.name = "group"});
    if (table_has_column(table, "origin")) {
        vec_push(out, {.as = AS_FUNCTION});
        vec_push(out, {.as = AS_PLACE});
    }
}

const struct layout default_layout = {
    .choose_columns = choose_default_columns, .usual_rows = 20, .noun = "row"};

void layout_show(shown_column_vec *out, const struct shown_column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!columns[i].is_hidden)
            vec_push(out, columns[i]);
}

void shown_cell_set(struct shown_cell *cell, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments); // an argument may be the old text
    va_end(arguments);
    if (length < 0)
        return;
    cell->text.count = 0;
    buffer_add_text(&cell->text, text);
    free(text);
}

bool layout_values_differ(const struct shown_rows *rows, const char *column)
{
    for (size_t row = 1; row < rows->count; row++) {
        const struct cell *first = table_cell(rows->table, 0, column);
        const struct cell *cell = table_cell(rows->table, row, column);
        if (cell->text != first->text || cell->number != first->number)
            return true;
    }
    return false;
}

int64_t layout_busy_total(const struct selection *selection)
{
    return selection->totals.value - selection->totals.idle_ns;
}

const char *layout_frame_heading(const struct query *query)
{
    for (enum key key = KEY_FUNCTION; key < KEY_THREAD; key++)
        if (query->group_by & 1U << key && !(query->group_by & 1U << KEY_LINE))
            return key_names[key];
    return "function";
}

enum style layout_frame_style(const struct frame_label *frame)
{
    if (frame->kind == frame_kind_names[FRAME_MARKER])
        return STYLE_MARKER;
    if (frame->kind == frame_kind_names[FRAME_PYTHON])
        return STYLE_PYTHON;
    return *frame->kind ? STYLE_NATIVE : STYLE_PLAIN;
}

const char *layout_short_path(const struct result *result, const char *path)
{
    size_t length = strlen(result->folder);
    bool is_inside = length && text_starts_with(path, result->folder) && path[length] == '/';
    return is_inside ? path + length + 1 : path;
}
