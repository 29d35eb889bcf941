#include "output/report/json.h"

#include "analysis/measures/heap.h"
#include "common/base/text.h"
#include "output/report/report.h"

void json_seconds(struct json *json, int64_t time_ns)
{
    report_add_seconds(json_raw(json), time_ns);
}

// Writes null for RESULT_ABSENT, which marks a number that was not recorded.
static void add_optional(struct json *json, int64_t number)
{
    if (number == RESULT_ABSENT)
        json_null(json);
    else
        json_integer(json, number);
}

static void add_heap(struct json *json, const struct selection *selection)
{
    SCOPED(table_fini) struct table sums = {0};
    heap_add_columns(&sums);
    heap_put_sums(&sums, selection->result, &selection->totals.heap);
    for (size_t i = 0; i < sums.columns.count; i++)
        json_write_cell(json_key(json, sums.columns.at[i].name), &sums, &sums.columns.at[i],
                        &sums.cells.at[i], false);
    json_seconds(json_key(json, "peak_s"), selection->totals.peak_ns);
    bool is_exact = selection->result->memory_interval == HEAP_EXACT;
    json_bool(json_key(json, "memory_exact"), is_exact);
    add_optional(json_key(json, "memory_interval_bytes"),
                 is_exact ? RESULT_ABSENT : selection->result->memory_interval);
}

void json_write_totals(struct json *json, const struct selection *selection)
{
    const struct result *result = selection->result;
    const struct totals *totals = &selection->totals;
    json_begin_object(json);
    json_seconds(json_key(json, "start_unix_s"), result->start_unix_ns);
    json_seconds(json_key(json, "elapsed_s"), totals->to_ns - totals->from_ns);
    json_seconds(json_key(json, "cpu_s"), totals->cpu_ns);
    if (result->has_waits)
        json_seconds(json_key(json, "wait_s"), totals->wait_ns);
    else
        json_null(json_key(json, "wait_s"));
    if (selection_kinds_of_metric(selection) & TASK_WAIT_EVENTS)
        json_seconds(json_key(json, "task_wait_s"), totals->task_wait_ns);
    json_seconds(json_key(json, "interval_s"), result->interval_ns);
    add_optional(json_key(json, "samples"), totals->samples);
    json_begin_object(json_key(json, "lost"));
    json_integer(json_key(json, "samples"), result->lost_samples);
    json_integer(json_key(json, "ranges"), result->lost_ranges);
    json_integer(json_key(json, "records"), result->lost_records);
    json_integer(json_key(json, "allocations"), result->lost_allocations);
    json_end(json);
    json_seconds(json_key(json, "stalled_s"), result->stalled_ns);
    json_seconds(json_key(json, "paused_s"), totals->paused_ns);
    json_seconds(json_key(json, "unsampled_s"), totals->unsampled_ns);
    json_seconds(json_key(json, "unwind_failed_s"), totals->unwind_failed_ns);
    json_seconds(json_key(json, "spin_s"), totals->spin_ns);
    json_seconds(json_key(json, "mpi_busy_wait_s"), totals->mpi_wait_ns);
    json_seconds(json_key(json, "overhead_s"), totals->overhead_ns);
    json_seconds(json_key(json, "effective_s"), totals->cpu_ns - totals->spin_ns - totals->overhead_ns);
    if (result->memory_interval) // allocations were recorded
        add_heap(json, selection);
    json_bool(json_key(json, "attached"), result->attached_pid);
    json_bool(json_key(json, "waits_sampled"), result->waits_are_sampled);
    add_optional(json_key(json, "memory_limit_bytes"),
                 result->memory_limit ? result->memory_limit : RESULT_ABSENT);
    add_optional(json_key(json, "secrets_masked"), result_count_secrets(result));
    add_optional(json_key(json, "results"), result->result_count);
    if (result->clock_error_ns == RESULT_ABSENT)
        json_null(json_key(json, "clock_error_s"));
    else
        json_seconds(json_key(json, "clock_error_s"), result->clock_error_ns);
    add_optional(json_key(json, "cpus"), result->cpus);
    add_optional(json_key(json, "processes"), totals->processes);
    add_optional(json_key(json, "threads"), totals->threads);
    add_optional(json_key(json, "exit_code"), result->exit_code);
    add_optional(json_key(json, "signal"), result->signal);
    json_bool(json_key(json, "oom_killed"), result->oom_killed);
    json_bool(json_key(json, "complete"), result->complete);
    json_end(json);
}

static void add_frames(struct json *json, const struct frame_label *frames, int64_t count,
                       bool with_internals)
{
    json_begin_array(json);
    for (const struct frame_label *frame = frames; frame < frames + count; frame++) {
        json_begin_object(json);
        json_string(json_key(json, "function"), frame->function);
        json_string(json_key(json, "module"), frame->module);
        json_string(json_key(json, "file"), frame->file);
        add_optional(json_key(json, "line"), frame->line);
        json_string(json_key(json, "kind"), frame->kind);
        if (frame->package)
            json_string(json_key(json, "package"), frame->package);
        if (with_internals) // the origin says whose code it is; 0 is the user's own
            add_optional(json_key(json, "origin"), frame->origin);
        json_end(json);
    }
    json_end(json);
}

void json_write_cell(struct json *json, const struct table *table, const struct column *column,
                     const struct cell *cell, bool with_internals)
{
    if (cell->absent)
        json_null(json);
    else if (cell->is_json)
        text_add_valid(json_raw(json), cell->text);
    else if (column->type == COLUMN_TEXT)
        json_string(json, cell->text);
    else if (column->type == COLUMN_FRAMES)
        add_frames(json, table->frames.at + cell->first_frame, cell->number, with_internals);
    else
        report_add_number(json_raw(json), column, cell);
}

void json_write_members(struct json *json, const struct table *table, const struct row *row,
                        bool with_internals)
{
    for (size_t i = 0; i < table->columns.count; i++) {
        const struct column *column = &table->columns.at[i];
        const struct cell *cell = &table->cells.at[row->first_cell + i];
        if (with_internals || !column->internal)
            json_write_cell(json_key(json, column->name), table, column, cell, with_internals);
    }
}

// A report's long lists each begin a line, and so does each of their elements.
static void begin_list(struct json *json, const char *name)
{
    json_new_line(json, 1);
    json_begin_array(json_key(json, name));
}

static void add_rows(struct json *json, const struct table *table, bool with_internals)
{
    vec_each (row, &table->rows) {
        json_new_line(json, 2);
        json_begin_object(json);
        json_write_members(json, table, row, with_internals);
        json_end(json);
    }
}

static void end_with_warnings(struct json *json, const warning_vec *warnings)
{
    begin_list(json, "warnings");
    vec_each (warning, warnings) {
        json_new_line(json, 2);
        json_begin_object(json);
        json_string(json_key(json, "code"), warning->code);
        json_string(json_key(json, "message"), warning->message);
        json_end(json);
    }
    json_end(json);
    json_end(json);
    buffer_add_text(json->out, "\n");
}

void json_begin_report(struct json *json, const char *view)
{
    json_begin_object(json);
    json_integer(json_key(json, "schema"), 1);
    json_string(json_key(json, "view"), view);
}

void json_end_report(struct json *json, const struct table *table, const warning_vec *warnings,
                     bool with_internals)
{
    begin_list(json, "rows");
    add_rows(json, table, with_internals);
    json_end(json);
    if (table->appendix) {
        begin_list(json, table->appendix_name);
        add_rows(json, table->appendix, with_internals);
        json_end(json);
    }
    end_with_warnings(json, warnings);
}

void json_write_column_list(struct json *json, const struct table *table)
{
    static const char *const type_names[] = {
        [COLUMN_TEXT] = "text",       [COLUMN_NUMBER] = "number", [COLUMN_COUNT] = "count",
        [COLUMN_SECONDS] = "seconds", [COLUMN_BYTES] = "bytes",   [COLUMN_MOMENT] = "moment",
        [COLUMN_FRAMES] = "frames",   [COLUMN_HASH] = "text",     [COLUMN_METRIC] = "metric"};
    json_begin_array(json_key(json, "columns"));
    vec_each (column, &table->columns) {
        if (!column->heading)
            continue;
        json_begin_object(json);
        json_string(json_key(json, "name"), column->name);
        json_string(json_key(json, "heading"), column->heading);
        json_string(json_key(json, "type"), type_names[column->type]);
        json_end(json);
    }
    json_end(json);
}

static const char *unit_of(const struct report *report)
{
    enum metric metric = report->selection->query->metric;
    if (metric != METRIC_COUNTER)
        return metric_is_bytes(metric) ? "bytes" : "seconds";
    return report->table->rows.count ? table_optional_text(report->table, 0, "unit") : "";
}

// Writes all that precedes the rows.
static void begin_view(struct json *json, const struct report *report)
{
    const struct selection *selection = report->selection;
    const struct query *query = selection->query;
    SCOPED(drop_vec) buffer metric = {0};
    if (query->metric == METRIC_COUNTER)
        buffer_printf(&metric, "counter:%s", query->counter);
    else
        buffer_add_text(&metric, metric_names[query->metric]);
    json_begin_report(json, report->view->name);
    json_string(json_key(json, "metric"), metric.at);
    json_string(json_key(json, "unit"), unit_of(report));
    json_new_line(json, 1);
    json_write_totals(json_key(json, "totals"), selection);
    if (report->for_viewer) {
        struct column whole = {.type = selection_value_type(selection)};
        report_add_number(json_raw(json_key(json, "whole")), &whole,
                          &(struct cell){.number = selection->totals.value});
        json_seconds(json_key(json, "idle"), selection->totals.idle_ns);
        json_integer(json_key(json, "left_out"), (int64_t)report->table->left_out);
    }
    if (report->lists_columns)
        json_write_column_list(json, report->table);
}

void json_write(const struct report *report, buffer *out)
{
    struct json json = {.out = out};
    begin_view(&json, report);
    json_end_report(&json, report->table, &report->selection->result->warnings, report->for_viewer);
}

void json_write_batch(const struct report *report, bool is_first, bool is_last, buffer *out)
{
    // Only the last batch can be empty, so a later one always follows a row.
    struct json json = is_first ? (struct json){.out = out} : json_resume(out, "{[");
    if (is_first) {
        begin_view(&json, report);
        begin_list(&json, "rows");
    }
    add_rows(&json, report->table, false);
    if (is_last) {
        json_end(&json);
        end_with_warnings(&json, &report->selection->result->warnings);
    }
}
