#include "output/report/report.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "output/text/text_views.h"

const struct format formats[] = {{"text", text_write}, {"csv", csv_write}, {"json", json_write}};
const size_t format_count = COUNT_OF(formats);

bool report_write(struct report report, const struct format *format, buffer *out, struct error *err)
{
    const struct query *query = report.selection->query;
    SCOPED(table_fini) struct table table = {0};
    struct selection *selection = report.selection;
    bool is_text = format->write == text_write;
    size_t usual_rows = view_layout(report.view)->usual_rows;
    selection->rows_wanted = is_text ? text_row_limit(&report, usual_rows) : (size_t)MAX(report.limit, 0);
    // A person will read this table, so the view may merge similar rows, unless --limit 0 asks for all.
    selection->may_join_rows = (is_text || report.for_viewer) && report.limit != 0;
    if (!view_build(report.view, report.selection, &table, err) ||
        (query->sort && !table_sort(&table, query->sort, err)))
        return false;
    if (report.limit > 0 && !is_text) // text applies the limit itself, and says what it leaves out
        table_limit(&table, (size_t)report.limit);
    if (report.limit > 0 && report.for_viewer && table.appendix) // the view's second table
        table_limit(table.appendix, (size_t)report.limit);
    report.table = &table;
    format->write(&report, out);
    return true;
}

void report_add_seconds(buffer *out, int64_t time_ns)
{
    buffer_printf(out, "%" PRId64 ".%09" PRId64, time_ns / SECOND, time_ns % SECOND);
    while (out->at[out->count - 1] == '0' && out->at[out->count - 2] != '.')
        out->count--;
    out->at[out->count] = '\0';
}

void report_add_number(buffer *out, const struct column *column, const struct cell *cell)
{
    if (column->type == COLUMN_SECONDS || column->type == COLUMN_MOMENT)
        report_add_seconds(out, cell->number);
    else if (column->type == COLUMN_HASH)
        buffer_printf(out, "\"%" PRIx64 "\"", (uint64_t)cell->number);
    else
        buffer_printf(out, "%" PRId64, cell->number);
}
