#include <inttypes.h>

#include "base/text.h"
#include "report/report.h"

static void add_string(buffer *out, const char *text)
{
    SCOPED(drop_vec) buffer valid = {0};
    text_add_valid(&valid, text);
    buffer_add_text(out, "\"");
    for (const char *next = valid.at; *next;) {
        uint32_t character = text_next(&next);
        if (character == '"' || character == '\\')
            buffer_printf(out, "\\%c", (char)character);
        else if (character < 0x20 || (character >= 0x7f && character < 0xa0) || character == 0x2028 ||
                 character == 0x2029)
            buffer_printf(out, "\\u%04x", character);
        else
            text_add_character(out, character);
    }
    buffer_add_text(out, "\"");
}

// Begins a member, with a comma unless it is its object's first.
static buffer *member(buffer *out, const char *name)
{
    buffer_printf(out, "%s\"%s\": ", out->at[out->count - 1] == '{' ? "" : ", ", name);
    return out;
}

static void add_integer(buffer *out, int64_t number)
{
    if (number == PROFILE_ABSENT)
        buffer_add_text(out, "null");
    else
        buffer_printf(out, "%" PRId64, number);
}

static void add_totals(buffer *out, const struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct totals *totals = &selection->totals;
    buffer_add_text(out, "{");
    report_add_seconds(member(out, "start_unix_s"), profile->start_unix_ns);
    report_add_seconds(member(out, "elapsed_s"), totals->to_ns - totals->from_ns);
    report_add_seconds(member(out, "cpu_s"), totals->cpu_ns);
    buffer_add_text(member(out, "wait_s"), "null"); // waits are not recorded
    report_add_seconds(member(out, "interval_s"), profile->interval_ns);
    add_integer(member(out, "samples"), totals->samples);
    buffer_printf(member(out, "lost"), "{\"samples\": %" PRId64 ", \"records\": %" PRId64 "}",
                  profile->lost_samples, profile->lost_records);
    report_add_seconds(member(out, "stalled_s"), 0); // the agent never waits for the recorder
    report_add_seconds(member(out, "unsampled_s"), totals->unsampled_ns);
    report_add_seconds(member(out, "unwind_failed_s"), totals->unwind_failed_ns);
    add_integer(member(out, "processes"), totals->processes);
    add_integer(member(out, "threads"), totals->threads);
    add_integer(member(out, "exit_code"), profile->exit_code);
    add_integer(member(out, "signal"), profile->signal);
    buffer_add_text(member(out, "oom_killed"), profile->oom_killed ? "true" : "false");
    buffer_add_text(member(out, "complete"), profile->complete ? "true" : "false");
    buffer_add_text(out, "}");
}

static void add_frames(buffer *out, const struct frame_label *frames, int64_t count)
{
    buffer_add_text(out, "[");
    for (const struct frame_label *frame = frames; frame < frames + count; frame++) {
        buffer_add_text(out, frame == frames ? "{" : ", {");
        add_string(member(out, "function"), frame->function);
        add_string(member(out, "module"), frame->module);
        add_string(member(out, "file"), frame->file);
        add_integer(member(out, "line"), frame->line);
        add_string(member(out, "kind"), frame->kind);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]");
}

static void add_row(buffer *out, const struct table *table, const struct row *row)
{
    const struct cell *cell = &table->cells.at[row->first_cell];
    buffer_add_text(out, "{");
    for (const struct column *column = table->columns.at; column < table->columns.at + table->columns.count;
         column++, cell++) {
        if (column->internal)
            continue;
        member(out, column->name);
        if (cell->absent)
            buffer_add_text(out, "null");
        else if (column->type == COLUMN_TEXT)
            add_string(out, cell->text);
        else if (column->type == COLUMN_FRAMES)
            add_frames(out, table->frames.at + cell->first_frame, cell->number);
        else
            report_add_number(out, column, cell);
    }
    buffer_add_text(out, "}");
}

void json_write(const struct report *report, buffer *out)
{
    const struct profile *profile = report->selection->profile;
    enum metric metric = report->selection->query->metric;
    buffer_printf(out,
                  "{\"schema\": 1, \"view\": \"%s\", \"metric\": \"%s\", \"unit\": \"%s\",\n \"totals\": ",
                  report->view->name, metric_names[metric], metric == METRIC_RSS ? "bytes" : "seconds");
    add_totals(out, report->selection);
    buffer_add_text(out, ",\n \"rows\": [");
    vec_each (row, &report->table->rows) {
        buffer_add_text(out, row == report->table->rows.at ? "\n  " : ",\n  ");
        add_row(out, report->table, row);
    }
    buffer_add_text(out, "],\n \"warnings\": [");
    vec_each (warning, &profile->warnings) {
        buffer_add_text(out, warning == profile->warnings.at ? "\n  {" : ",\n  {");
        add_string(member(out, "code"), warning->code);
        add_string(member(out, "message"), warning->message);
        buffer_add_text(out, "}");
    }
    buffer_add_text(out, "]}\n");
}
