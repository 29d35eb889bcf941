// Writes a table as CSV: RFC 4180, in UTF-8, with lines that end in "\n". Columns that are marked `internal`
// serve only plait's own code, and are left out.
#include "common/base/text.h"
#include "output/export/collapsed.h"
#include "output/report/report.h"

bool csv_looks_like_formula(const char *text)
{
    char first = text[strspn(text, " \t")];
    return first && strchr("=+-@", first);
}

void csv_add_text(buffer *out, const char *text, const char *delimiter)
{
    SCOPED(drop_vec) buffer valid = {0};
    buffer_add_text(&valid, csv_looks_like_formula(text) ? "'" : "");
    text_add_valid(&valid, text);
    const char *quote = strpbrk(valid.at, ",\"\n\r;\t") || strstr(valid.at, delimiter) ? "\"" : "";
    buffer_add_text(out, quote);
    for (const char *next = valid.at; *next;) {
        uint32_t character = text_next(&next);
        bool is_control = (character < ' ' && character != '\n' && character != '\t') ||
                          (character >= 0x7f && character < 0xa0);
        if (character == '"')
            buffer_add_text(out, "\"\"");
        else if (is_control)
            buffer_printf(out, "\\x%02x", character);
        else
            text_add_character(out, character);
    }
    buffer_add_text(out, quote);
}

static void add_text(buffer *out, const char *text)
{
    csv_add_text(out, text, ",");
}

static void add_cell(buffer *out, const struct table *table, const struct column *column,
                     const struct cell *cell)
{
    SCOPED(drop_vec) buffer stack = {0};
    if (column->type == COLUMN_FRAMES) {
        collapsed_add_stack(&stack, table->frames.at + cell->first_frame, (size_t)cell->number, true);
        add_text(out, buffer_text(&stack));
    } else if (cell->is_json && !cell->text[strspn(cell->text, "0123456789+-.e")]) { // a number
        buffer_add_text(out, cell->text);
    } else if (column->type == COLUMN_TEXT) {
        add_text(out, cell->text);
    } else if (!cell->absent) {
        report_add_number(out, column, cell);
    }
}

// Adds the line of a row, or the header line if `row` is NULL.
static void add_line(buffer *out, const struct table *table, const struct row *row)
{
    const char *separator = "";
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.at[i];
        if (column->internal)
            continue;
        buffer_add_text(out, separator);
        separator = ",";
        if (row)
            add_cell(out, table, column, &table->cells.at[row->first_cell + i]);
        else
            add_text(out, column->name);
    }
    buffer_add_text(out, "\n");
}

void csv_write_rows(const struct table *batch, buffer *out)
{
    vec_each (row, &batch->rows)
        add_line(out, batch, row);
}

void csv_write(const struct report *report, buffer *out)
{
    add_line(out, report->table, NULL);
    csv_write_rows(report->table, out);
}
