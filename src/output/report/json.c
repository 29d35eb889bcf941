#include <inttypes.h>

#include "analysis/measures/heap.h"
#include "common/base/json_text.h"
#include "common/base/text.h"
#include "output/report/report.h"

static void add_integer(buffer *out, int64_t number)
{
    if (number == RESULT_ABSENT)
        buffer_add_text(out, "null");
    else
        buffer_printf(out, "%" PRId64, number);
}

static void add_heap(buffer *out, const struct selection *selection)
{
    SCOPED(table_fini) struct table sums = {0};
    heap_add_columns(&sums);
    heap_put_sums(&sums, selection->result, &selection->totals.heap);
    for (size_t i = 0; i < sums.columns.count; i++)
        report_add_number(json_member(out, sums.columns.at[i].name), &sums.columns.at[i], &sums.cells.at[i]);
    report_add_seconds(json_member(out, "peak_s"), selection->totals.peak_ns);
    bool is_exact = selection->result->memory_interval == HEAP_EXACT;
    buffer_add_text(json_member(out, "memory_exact"), is_exact ? "true" : "false");
    add_integer(json_member(out, "memory_interval_bytes"),
                is_exact ? RESULT_ABSENT : selection->result->memory_interval);
}

void json_write_totals(buffer *out, const struct selection *selection)
{
    const struct result *result = selection->result;
    const struct totals *totals = &selection->totals;
    buffer_add_text(out, "{");
    report_add_seconds(json_member(out, "start_unix_s"), result->start_unix_ns);
    report_add_seconds(json_member(out, "elapsed_s"), totals->to_ns - totals->from_ns);
    report_add_seconds(json_member(out, "cpu_s"), totals->cpu_ns);
    if (result->has_waits)
        report_add_seconds(json_member(out, "wait_s"), totals->wait_ns);
    else
        buffer_add_text(json_member(out, "wait_s"), "null");
    report_add_seconds(json_member(out, "interval_s"), result->interval_ns);
    add_integer(json_member(out, "samples"), totals->samples);
    buffer_printf(json_member(out, "lost"),
                  "{\"samples\": %" PRId64 ", \"ranges\": %" PRId64 ", \"records\": %" PRId64
                  ", \"allocations\": %" PRId64 "}",
                  result->lost_samples, result->lost_ranges, result->lost_records, result->lost_allocations);
    report_add_seconds(json_member(out, "stalled_s"), result->stalled_ns);
    report_add_seconds(json_member(out, "paused_s"), totals->paused_ns);
    report_add_seconds(json_member(out, "unsampled_s"), totals->unsampled_ns);
    report_add_seconds(json_member(out, "unwind_failed_s"), totals->unwind_failed_ns);
    report_add_seconds(json_member(out, "spin_s"), totals->spin_ns);
    report_add_seconds(json_member(out, "mpi_busy_wait_s"), totals->mpi_wait_ns);
    report_add_seconds(json_member(out, "overhead_s"), totals->overhead_ns);
    report_add_seconds(json_member(out, "effective_s"),
                       totals->cpu_ns - totals->spin_ns - totals->overhead_ns);
    if (result->memory_interval)
        add_heap(out, selection);
    buffer_add_text(json_member(out, "attached"), result->attached_pid ? "true" : "false");
    buffer_add_text(json_member(out, "waits_sampled"), result->waits_are_sampled ? "true" : "false");
    add_integer(json_member(out, "memory_limit_bytes"),
                result->memory_limit ? result->memory_limit : RESULT_ABSENT);
    add_integer(json_member(out, "secrets_masked"), result_count_secrets(result));
    add_integer(json_member(out, "results"), result->result_count);
    if (result->clock_error_ns == RESULT_ABSENT)
        buffer_add_text(json_member(out, "clock_error_s"), "null");
    else
        report_add_seconds(json_member(out, "clock_error_s"), result->clock_error_ns);
    add_integer(json_member(out, "cpus"), result->cpus);
    add_integer(json_member(out, "processes"), totals->processes);
    add_integer(json_member(out, "threads"), totals->threads);
    add_integer(json_member(out, "exit_code"), result->exit_code);
    add_integer(json_member(out, "signal"), result->signal);
    buffer_add_text(json_member(out, "oom_killed"), result->oom_killed ? "true" : "false");
    buffer_add_text(json_member(out, "complete"), result->complete ? "true" : "false");
    buffer_add_text(out, "}");
}

static void add_frames(buffer *out, const struct frame_label *frames, int64_t count, bool with_internals)
{
    buffer_add_text(out, "[");
    for (const struct frame_label *frame = frames; frame < frames + count; frame++) {
        buffer_add_text(out, frame == frames ? "{" : ", {");
        json_add_string(json_member(out, "function"), frame->function);
        json_add_string(json_member(out, "module"), frame->module);
        json_add_string(json_member(out, "file"), frame->file);
        add_integer(json_member(out, "line"), frame->line);
        json_add_string(json_member(out, "kind"), frame->kind);
        if (with_internals)
            add_integer(json_member(out, "origin"), frame->origin);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

static void add_row(buffer *out, const struct table *table, const struct row *row, bool with_internals)
{
    const struct cell *cell = &table->cells.at[row->first_cell];
    buffer_add_text(out, "{");
    for (const struct column *column = table->columns.at; column < table->columns.at + table->columns.count;
         column++, cell++) {
        if (column->internal && !with_internals)
            continue;
        json_member(out, column->name);
        if (cell->absent)
            buffer_add_text(out, "null");
        else if (cell->is_json)
            text_add_valid(out, cell->text);
        else if (column->type == COLUMN_TEXT)
            json_add_string(out, cell->text);
        else if (column->type == COLUMN_FRAMES)
            add_frames(out, table->frames.at + cell->first_frame, cell->number, with_internals);
        else
            report_add_number(out, column, cell);
    }
    buffer_add_text(out, "}");
}

static void add_batch(buffer *out, const struct table *table, bool is_first, bool with_internals)
{
    vec_each (row, &table->rows) {
        buffer_add_text(out, is_first && row == table->rows.at ? "\n  " : ",\n  ");
        add_row(out, table, row, with_internals);
    }
}

static void add_rows(buffer *out, const char *name, const struct table *table, bool with_internals)
{
    buffer_printf(out, ",\n \"%s\": [", name);
    add_batch(out, table, true, with_internals);
    buffer_add_text(out, "]");
}

static void end_with_warnings(buffer *out, const warning_vec *warnings)
{
    buffer_add_text(out, ",\n \"warnings\": [");
    vec_each (warning, warnings) {
        buffer_add_text(out, warning == warnings->at ? "\n  {" : ",\n  {");
        json_add_string(json_member(out, "code"), warning->code);
        json_add_string(json_member(out, "message"), warning->message);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]}\n");
}

void json_write_rows(const struct table *table, const warning_vec *warnings, bool with_internals, buffer *out)
{
    add_rows(out, "rows", table, with_internals);
    if (table->appendix)
        add_rows(out, table->appendix_name, table->appendix, with_internals);
    end_with_warnings(out, warnings);
}

// Lets the viewer draw a table that it knows nothing about.
static void add_column_list(buffer *out, const struct table *table)
{
    static const char *const type_names[] = {
        [COLUMN_TEXT] = "text",       [COLUMN_NUMBER] = "number", [COLUMN_COUNT] = "count",
        [COLUMN_SECONDS] = "seconds", [COLUMN_BYTES] = "bytes",   [COLUMN_MOMENT] = "moment",
        [COLUMN_FRAMES] = "frames",   [COLUMN_HASH] = "text"};
    buffer_add_text(json_member(out, "columns"), "[");
    vec_each (column, &table->columns) {
        if (!column->heading)
            continue;
        buffer_add_text(json_element(out), "{");
        json_add_string(json_member(out, "name"), column->name);
        json_add_string(json_member(out, "heading"), column->heading);
        json_add_string(json_member(out, "type"), type_names[column->type]);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

// All that precedes the rows.
static void begin_report(const struct report *report, buffer *out)
{
    const struct query *query = report->selection->query;
    bool counts = query->metric == METRIC_COUNTER;
    SCOPED(drop_vec) buffer metric = {0};
    buffer_printf(&metric, "%s%s", counts ? "counter:" : "",
                  counts ? query->counter : metric_names[query->metric]);
    buffer_printf(out, "{\"schema\": 1, \"view\": \"%s\"", report->view->name);
    json_add_string(json_member(out, "metric"), metric.at);
    json_add_string(json_member(out, "unit"), !counts ? (metric_is_bytes(query->metric) ? "bytes" : "seconds")
                                              : report->table->rows.count
                                                  ? table_optional_text(report->table, 0, "unit")
                                                  : "");
    buffer_add_text(out, ",\n \"totals\": ");
    json_write_totals(out, report->selection);
    if (report->for_viewer) {
        report_add_number(json_member(out, "whole"),
                          &(struct column){.type = selection_value_type(report->selection)},
                          &(struct cell){.number = report->selection->totals.value});
        report_add_seconds(json_member(out, "idle"), report->selection->totals.idle_ns);
        add_integer(json_member(out, "left_out"), (int64_t)report->table->left_out);
    }
    if (report->lists_columns)
        add_column_list(out, report->table);
}

void json_write(const struct report *report, buffer *out)
{
    begin_report(report, out);
    json_write_rows(report->table, &report->selection->result->warnings, report->for_viewer, out);
}

void json_write_batch(const struct report *report, bool is_first, bool is_last, buffer *out)
{
    if (is_first) {
        begin_report(report, out);
        buffer_add_text(out, ",\n \"rows\": [");
    }
    add_batch(out, report->table, is_first, false);
    if (is_last) {
        buffer_add_text(out, "]");
        end_with_warnings(out, &report->selection->result->warnings);
    }
}
