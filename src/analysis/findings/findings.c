#include "analysis/findings/findings.h"

#include <stdarg.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"

const char *findings_say(const struct selection *selection, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return intern_text(&selection->result->texts, text);
}

const char *findings_time(const struct selection *selection, int64_t time_ns)
{
    return intern_text(&selection->result->texts, units_format_time((double)time_ns / 1e9).text);
}

const char *findings_size(const struct selection *selection, int64_t bytes)
{
    return intern_text(&selection->result->texts, units_format_size((double)bytes).text);
}

const char *findings_function(const struct selection *selection, const struct frame_label *label)
{
    if (!*label->file || label->line <= 0)
        return label->function;
    return findings_say(selection, "%s (%s:%d)", label->function, text_file_name(label->file), label->line);
}

bool findings_matter(const struct selection *selection, int64_t time_ns, int divisor)
{
    const struct totals *totals = &selection->totals;
    int64_t recorded_ns = totals->to_ns - totals->from_ns - totals->paused_ns;
    return time_ns >= MAX(recorded_ns / divisor, 100 * MILLISECOND);
}

const struct tally_entry *findings_largest_entry(const struct tally *tally)
{
    const struct tally_entry *largest = NULL;
    vec_each (entry, &tally->entries)
        if (!largest || entry->self > largest->self)
            largest = entry;
    return largest;
}

const char *findings_command_about(const struct selection *selection, const char *function)
{
    return findings_command(selection, "hotspots --metric wall --group-by line", "--filter",
                            findings_say(selection, "function=%s", function));
}

void findings_add_option(buffer *command, const char *option, const char *value)
{
    if (value) {
        buffer_printf(command, " %s ", option);
        buffer_add_shell_word(command, value);
    }
}

const char *findings_command(const struct selection *selection, const char *view, const char *option,
                             const char *value)
{
    const struct query *query = selection->query;
    const char *path = selection->result->path;
    SCOPED(drop_vec) buffer text = {0};
    buffer_printf(&text, "plait report %s ", view);
    // A path that begins with a dash would be taken for an option.
    buffer_add_shell_word(&text, *path == '-' ? findings_say(selection, "./%s", path) : path);
    findings_add_option(&text, option, value);
    vec_each (filter, &query->filters)
        findings_add_option(&text, "--filter",
                            findings_say(selection, "%s%s=%s", key_names[filter->key],
                                         filter->negated ? "!" : "", filter->pattern));
    vec_each (pattern, &selection->result->user_code)
        findings_add_option(&text, "--user-code", *pattern);
    findings_add_option(&text, "--time", query->time_span);
    findings_add_option(&text, "--from", query->from);
    findings_add_option(&text, "--to", query->to);
    return intern_text(&selection->result->texts, text.at);
}

void findings_add(struct table *out, struct finding finding)
{
    table_add_row(out, 0, 0);
    const char *const texts[] = {
        finding.title,   finding.detail, finding.next_command, finding.code ? finding.code : finding.section,
        finding.section, finding.name,   finding.place,        finding.note};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        table_put_text(out, texts[i] ? texts[i] : "");
    table_put_number(out, finding.value);
}

void findings_add_columns(struct table *out)
{
    static const struct column columns[] = {
        {.name = "title", .heading = "finding", .type = COLUMN_TEXT},
        {.name = "detail", .heading = "detail", .type = COLUMN_TEXT},
        {.name = "next_command", .heading = "next command", .type = COLUMN_TEXT},
        {.name = "code", .type = COLUMN_TEXT},
        {.name = "section", .type = COLUMN_TEXT, .internal = true},
        {.name = "name", .type = COLUMN_TEXT, .internal = true},
        {.name = "place", .type = COLUMN_TEXT, .internal = true},
        {.name = "note", .type = COLUMN_TEXT, .internal = true},
        {.name = "value", .type = COLUMN_SECONDS, .internal = true},
    };
    table_add_columns(out, columns, COUNT_OF(columns));
}
