#include "output/report/report.h"

#include <inttypes.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "output/text/text_views.h"

const struct view views[] = {
    {"summary", "where the time went, and what to look at next", view_summary, draw_summary, false},
    {"hotspots", "functions by the time spent in them", view_hotspots, draw_hotspots, false},
    {"top-down", "the call tree, from the roots", view_top_down, draw_tree, false},
    {"bottom-up", "the call tree, from the hottest functions to their callers", view_bottom_up, draw_tree,
     false},
    {"callers", "who calls --function, and what it calls", view_callers, draw_callers, true},
    {"stacks", "whole call stacks, the hottest first", view_stacks, draw_stacks, false},
    {"source", "the lines of --function or --file, with their Python and native time", view_source,
     draw_source, true},
    {"timeline", "CPU use, memory or a counter over time", view_timeline, draw_timeline, false},
    {"ranges", "how often each range ran, for how long, and with how much CPU", view_ranges, draw_ranges,
     false},
    {"events", "every range and mark, in the order of their beginnings", view_events, draw_events, false},
    {"outliers", "what the slowest instances of --range did more of than typical ones", view_outliers,
     draw_outliers, false},
    {"threads", "each thread's life: on the CPU, waiting and for what, or ready to run", view_threads,
     draw_threads, false},
    {"waits", "what threads waited for and where, and who ended the wait", view_waits, draw_waits, false},
    {"gil", "functions by how long they held the GIL, and kept others waiting", view_gil, draw_gil, false},
    {"memory", "who allocated how much, held it at the peak, and still held it at the end", view_memory,
     draw_memory, false},
    {"utilization", "for how long each number of CPUs did effective work", view_utilization, draw_utilization,
     false},
    {"vectors", "native functions by how much of their time is in vector instructions", view_vectors,
     draw_vectors, false},
    {"ranks", "the ranks of a job side by side, and how evenly they share each range", view_ranks, draw_ranks,
     false},
};
const size_t view_count = COUNT_OF(views);

const struct format formats[] = {{"text", text_write}, {"csv", csv_write}, {"json", json_write}};
const size_t format_count = COUNT_OF(formats);

bool report_fit_query(const struct view *view, struct query *query, struct error *err)
{
    if (!view->takes_function && (query->function || query->file))
        return error_wrong_call(err, "%s takes no --%s; did you mean --filter %s=%s?", view->name,
                                query->function ? "function" : "file", query->function ? "function" : "file",
                                query->function ? query->function : query->file);
    if (view->build != view_timeline && (!metric_has_stacks(query->metric) || query->bin_ns))
        return error_wrong_call(err, "%s%s is for the timeline view only",
                                query->bin_ns ? "--bin" : "--metric ",
                                query->bin_ns ? "" : metric_names[query->metric]);
    if (view->build == view_summary && query->metric != METRIC_CPU)
        return error_wrong_call(
            err, "summary takes no --metric; did you mean `plait report hotspots --metric %s`?",
            metric_names[query->metric]);
    if (view->build == view_memory && query->metric == METRIC_CPU) // the default, which stands for none
        query->metric = METRIC_PEAK;
    if (view->build == view_memory && !metric_is_bytes(query->metric))
        return error_wrong_call(err, "memory can be ordered by --metric allocated, peak, touched or live");
    if (view->build != view_outliers && view->build != view_durations && query->range)
        return error_wrong_call(err, "%s takes no --range; did you mean --filter range=%s?", view->name,
                                query->range);
    if (view->build != view_outliers && (query->slowest || query->slower_than_ns))
        return error_wrong_call(err, "%s is for the outliers view only",
                                query->slowest ? "--slowest" : "--slower-than");
    return true;
}

bool report_write(struct report report, const struct format *format, buffer *out, struct error *err)
{
    const struct query *query = report.selection->query;
    SCOPED(table_fini) struct table table = {0};
    report.selection->rows_wanted = format->write == text_write ? text_row_limit(&report, TEXT_USUAL_EVENTS)
                                                                : (size_t)MAX(report.limit, 0);
    report.selection->may_join_rows = (format->write == text_write || report.for_viewer) && report.limit != 0;
    if (!report.view->build(report.selection, &table, err) ||
        (query->sort && !table_sort(&table, query->sort, err)))
        return false;
    if (report.limit > 0 && format->write != text_write) // text says what it leaves out
        table_limit(&table, (size_t)report.limit);
    if (report.limit > 0 && report.for_viewer && table.appendix)
        table_limit(table.appendix, (size_t)report.limit);
    report.table = &table;
    format->write(&report, out);
    return true;
}

void report_add_seconds(buffer *out, int64_t time_ns)
{
    buffer_printf(out, "%" PRId64 ".%09" PRId64, time_ns / SECOND, time_ns % SECOND);
    while (out->at[out->count - 1] == '0' && out->at[out->count - 2] != '.')
        out->at[--out->count] = '\0';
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
