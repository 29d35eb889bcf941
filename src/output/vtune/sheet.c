#include "output/vtune/sheet.h"

#include <inttypes.h>
#include <stdarg.h>
#include <strings.h>

#include "analysis/engine/cumulative.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/report/report.h"

const char *sheet_text(struct sheet *sheet, const char *format, ...)
{
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return intern_text(&sheet->texts, text);
}

void sheet_add_column(struct sheet *sheet, const char *title, enum sheet_type type)
{
    table_add_column(&sheet->table, title, type <= SHEET_TEXT ? COLUMN_TEXT : COLUMN_COUNT);
    vec_push(&sheet->types, type);
}

uint32_t sheet_add_row(struct sheet *sheet, uint32_t parent, uint32_t indent)
{
    uint32_t id = table_add_row(&sheet->table, parent, 0);
    *vec_slot(&sheet->indents, id) = indent;
    return id;
}

void sheet_put_share(struct sheet *sheet, int64_t part, int64_t whole)
{
    table_put_number(&sheet->table, whole > 0 ? part_of(SHEET_WHOLE, part, whole) : 0);
}

void sheet_fini(struct sheet *sheet)
{
    table_fini(&sheet->table);
    vec_fini(&sheet->types);
    vec_fini(&sheet->indents);
    interner_fini(&sheet->texts);
}

// Scripts also write "CPU Time:Self" where the title has no suffix.
static bool has_title(const struct column *column, const char *name)
{
    size_t length = strlen(column->name);
    return strncasecmp(column->name, name, length) == 0 &&
           (!name[length] || strcasecmp(name + length, ":Self") == 0);
}

static bool refuse_column(const char *name, struct error *err)
{
    return error_wrong_call(err, "this report has no column '%s'; `-column=?` lists them", name);
}

// The first column with that title, or else the first whose title contains it; or NULL.
static const struct column *find_sort_column(const struct sheet *sheet, const char *name)
{
    vec_each (column, &sheet->table.columns)
        if (has_title(column, name))
            return column;
    vec_each (column, &sheet->table.columns)
        if (strcasestr(column->name, name))
            return column;
    return NULL;
}

static bool sort_by_options(struct sheet *sheet, const struct vtune_call *call, enum vtune_option_id id,
                            struct error *err)
{
    SCOPED(drop_vec) text_vec names = {0};
    vtune_list(call, id, &sheet->texts, &names);
    for (size_t i = names.count; i-- > 0;) { // the sort is stable, so the first key comes last
        const struct column *column = find_sort_column(sheet, names.at[i]);
        if (!column)
            return refuse_column(names.at[i], err);
        table_order(&sheet->table, (size_t)(column - sheet->table.columns.at), id == VT_SORT_DESC);
    }
    return true;
}

#define CUMULATIVE "Cumulative Percent"

// Keeps the top rows until they add up to `percent` of the first numeric column.
static void cut_at_threshold(struct sheet *sheet, double percent)
{
    size_t amount = 0;
    while (amount + 1 < sheet->types.count && sheet->types.at[amount] <= SHEET_TEXT)
        amount++;
    sheet_add_column(sheet, CUMULATIVE, SHEET_PERCENT);
    cumulative_cut(&sheet->table, amount, percent, SHEET_WHOLE);
}

static bool choose_columns(struct sheet *sheet, const struct vtune_call *call, struct error *err)
{
    SCOPED(drop_vec) text_vec names = {0};
    vtune_list(call, VT_COLUMN, &sheet->texts, &names);
    for (size_t i = 0; names.count && i < sheet->types.count; i++)
        sheet->table.columns.at[i].internal = sheet->types.at[i] != SHEET_GROUP &&
                                              sheet->types.at[i] != SHEET_NUMBER &&
                                              strcmp(sheet->table.columns.at[i].name, CUMULATIVE) != 0;
    vec_each (name, &names) {
        bool is_found = false;
        vec_each (column, &sheet->table.columns) {
            bool matches = has_title(column, *name) || strcasestr(column->name, *name);
            column->internal &= !matches;
            is_found |= matches;
        }
        if (!is_found)
            return refuse_column(*name, err);
    }
    return true;
}

bool sheet_shape(struct sheet *sheet, const struct vtune_call *call, struct error *err)
{
    const char *threshold = vtune_value(call, VT_THRESHOLD, NULL), *limit = vtune_value(call, VT_LIMIT, NULL);
    double percent = 0;
    int64_t count = 0;
    if ((threshold && !vtune_number(threshold, "-cumulative-threshold-percent", &percent, err)) ||
        (limit && !units_parse_count(limit, "-limit", 0, &count, err)))
        return false;
    if (threshold)
        cut_at_threshold(sheet, percent);
    if (!sort_by_options(sheet, call, VT_SORT_ASC, err) || !sort_by_options(sheet, call, VT_SORT_DESC, err))
        return false;
    if (count)
        table_limit(&sheet->table, (size_t)count);
    return choose_columns(sheet, call, err);
}

static void add_bytes(buffer *out, int64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; fabs(value) >= 999.95 && unit + 1 < COUNT_OF(units); unit++)
        value /= 1000;
    buffer_printf(out, "%.1f %s", value, units[unit]);
}

void sheet_add_value(buffer *out, enum sheet_type type, int64_t number, bool as_csv)
{
    double value = (double)number / (type == SHEET_SECONDS ? 1e9 : SHEET_WHOLE / 100.0);
    if ((type == SHEET_SECONDS || type == SHEET_PERCENT) && as_csv)
        buffer_printf(out, number ? "%.6f" : "%.1f", value);
    else if (type == SHEET_SECONDS)
        buffer_printf(out, number ? "%.3fs" : "%.0fs", value);
    else if (type == SHEET_PERCENT)
        buffer_printf(out, "%.1f%%", value);
    else if (as_csv || type == SHEET_NUMBER)
        buffer_printf(out, "%" PRId64, number);
    else if (type == SHEET_BYTES)
        add_bytes(out, number);
    else
        buffer_printf(out, "%s%s", number < 0 ? "-" : "", units_format_count(llabs(number)).text);
}

// A spreadsheet ignores a quote that follows an indent, and begins a new cell at each delimiter inside it. So
// in an indented text, whatever follows a delimiter must not look like a formula either.
static void add_csv_text(buffer *out, const char *text, const char *delimiter, bool is_indented)
{
    SCOPED(drop_vec) buffer printable = {0}, safe = {0};
    text_add_printable(&printable, text);
    for (const char *next = buffer_text(&printable); is_indented && *next; next++) {
        if (safe.count && text_ends_with(safe.at, delimiter) && csv_looks_like_formula(next))
            buffer_add_text(&safe, "'");
        buffer_add(&safe, next, 1);
    }
    csv_add_text(out, is_indented ? buffer_text(&safe) : text, delimiter);
}

// Adds the row's cell, or the column's title if `row` is NULL.
static void add_cell(const struct sheet *sheet, const struct row *row, size_t column, const char *delimiter,
                     buffer *out)
{
    const struct cell *cell = row ? &sheet->table.cells.at[row->first_cell + column] : NULL;
    const char *text = cell ? cell->text : sheet->table.columns.at[column].name;
    int indent = row && !column ? (int)sheet->indents.at[row->id] : 0;
    buffer_printf(out, "%*s", indent, "");
    if (cell && cell->absent)
        return;
    if (cell && sheet->types.at[column] > SHEET_TEXT)
        sheet_add_value(out, sheet->types.at[column], cell->number, delimiter != NULL);
    else if (delimiter)
        add_csv_text(out, text, delimiter, indent > 0);
    else
        text_add_printable(out, text);
}

static void write_csv_line(const struct sheet *sheet, const struct row *row, const char *delimiter,
                           buffer *out)
{
    const char *separator = "";
    for (size_t i = 0; i < sheet->types.count; i++) {
        if (sheet->table.columns.at[i].internal)
            continue;
        buffer_add_text(out, separator);
        separator = delimiter;
        add_cell(sheet, row, i, delimiter, out);
    }
    buffer_add_text(out, "\n");
}

// If `row` is NULL it writes the titles, or with `is_rule` the dashes below them.
static void write_text_line(const struct sheet *sheet, const struct row *row, bool is_rule,
                            const size_t *widths, buffer *out)
{
    SCOPED(drop_vec) buffer cell = {0};
    size_t start = out->count;
    for (size_t i = 0; i < sheet->types.count; i++) {
        if (sheet->table.columns.at[i].internal)
            continue;
        cell.count = 0;
        if (!is_rule)
            add_cell(sheet, row, i, NULL, &cell);
        while (is_rule && cell.count < widths[i])
            buffer_add_text(&cell, "-");
        int gap = (int)(widths[i] - text_width(cell.at));
        bool is_right = row && sheet->types.at[i] > SHEET_TEXT;
        buffer_printf(out, "%*s%s%*s", is_right ? gap : 0, "", cell.at, (is_right ? 0 : gap) + 2, "");
    }
    while (out->count > start && out->at[out->count - 1] == ' ')
        out->count--;
    buffer_add_text(out, "\n");
}

void sheet_write(const struct sheet *sheet, const char *delimiter, const char *prefix, buffer *out)
{
    const struct table *table = &sheet->table;
    SCOPED(drop_memory) size_t *widths = alloc_zeroed(sheet->types.count, sizeof *widths);
    SCOPED(drop_vec) buffer cell = {0};
    for (size_t line = 0; !delimiter && line <= table->rows.count; line++) {
        for (size_t i = 0; i < sheet->types.count; i++) {
            cell.count = 0;
            add_cell(sheet, line ? &table->rows.at[line - 1] : NULL, i, NULL, &cell);
            widths[i] = MAX(widths[i], text_width(cell.at));
        }
    }
    for (size_t line = 0; line <= table->rows.count; line++) {
        const struct row *row = line ? &table->rows.at[line - 1] : NULL;
        if (delimiter) {
            buffer_add_text(out, prefix);
            write_csv_line(sheet, row, delimiter, out);
            continue;
        }
        write_text_line(sheet, row, false, widths, out);
        if (!row)
            write_text_line(sheet, NULL, true, widths, out);
    }
}
