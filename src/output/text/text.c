#include <inttypes.h>
#include <math.h>

#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/text/text_views.h"

enum { BAR_WIDTH = 10, MOST_WARNINGS = 10, LOSS_WARNINGS = 6 };

size_t text_row_limit(const struct report *report, size_t usual)
{
    return report->limit == LIMIT_DEFAULT ? usual : report->limit ? (size_t)report->limit : SIZE_MAX;
}

void text_left_out(struct page *page, size_t count, const char *noun)
{
    if (count)
        page_paragraph(page, STYLE_FAINT, 2, "… %s more %s%s; --limit 0 shows all",
                       units_format_count((int64_t)count).text, noun, text_plural((int64_t)count));
}

bool text_begins_group(const struct table *table, size_t row)
{
    const char *group = table_text(table, row, "group");
    return *group && (row == 0 || group != table_text(table, row - 1, "group"));
}

enum style text_style(const struct frame_label *label)
{
    if (label->kind == frame_kind_names[FRAME_MARKER])
        return STYLE_MARKER;
    return label->kind == frame_kind_names[FRAME_PYTHON] ? STYLE_PYTHON
           : *label->kind                                ? STYLE_NATIVE
                                                         : STYLE_PLAIN;
}

const char *text_short_name(const struct report *report, const char *name)
{
    const char *tag = strstr(name, ".cpython-"), *rest = tag ? strstr(tag, "-linux-gnu.so") : NULL;
    if (!rest)
        return name;
    SCOPED(drop_memory) char *shorter = alloc_printf("%.*s.*%s", (int)(tag - name), name, strchr(rest, '.'));
    return intern_text(&report->selection->result->texts, shorter);
}

const char *text_name(const struct report *report, const struct frame_label *label)
{
    return text_short_name(report, frame_label_name(label));
}

bool text_is_library(const struct report *report, const struct frame_label *label)
{
    enum frames_mode mode = report->selection->query->frames;
    return label->origin != ORIGIN_USER && label->kind != frame_kind_names[FRAME_MARKER] &&
           report->limit != 0 && mode != FRAMES_NATIVE && mode != FRAMES_ALL;
}

void grid_add_time(struct grid *grid, enum style style, int64_t time_ns)
{
    grid_add(grid, style, "%s", time_ns ? units_format_time((double)time_ns / 1e9).text : "");
}

void grid_add_size(struct grid *grid, enum style style, int64_t bytes)
{
    grid_add(grid, style, "%s", bytes ? units_format_size((double)bytes).text : "");
}

struct short_text text_value(const struct report *report, int64_t value)
{
    return metric_is_bytes(report->selection->query->metric) ? units_format_size((double)value)
                                                             : units_format_time((double)value / 1e9);
}

void grid_add_value(struct grid *grid, const struct report *report, enum style style, int64_t value)
{
    grid_add(grid, style, "%s", value ? text_value(report, value).text : "");
}

void grid_add_share(struct grid *grid, const struct report *report, enum style style, int64_t time_ns)
{
    grid_add_part(grid, style, time_ns, report->selection->totals.value);
}

void grid_add_part(struct grid *grid, enum style style, int64_t time_ns, int64_t whole_ns)
{
    static const char *const eighths[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};

    double share = whole_ns > 0 ? fmin(fmax((double)time_ns / (double)whole_ns, 0), 1) : 0;
    long length = lround(share * BAR_WIDTH * 8);
    SCOPED(drop_vec) buffer bar = {0};
    for (; length >= 8; length -= 8)
        buffer_add_text(&bar, "█");
    buffer_add_text(&bar, eighths[length]);
    if (time_ns)
        grid_add(grid, STYLE_PLAIN, "%.1f%%", 100 * share);
    else
        grid_add(grid, STYLE_PLAIN, "%s", "");
    grid_add(grid, style, "%s", bar.at);
}

const char *text_short_path(const struct report *report, const char *path)
{
    const char *folder = report->selection->result->folder;
    return *folder && text_starts_with(path, folder) && path[strlen(folder)] == '/'
               ? path + strlen(folder) + 1
               : path;
}

void grid_add_place(struct grid *grid, const struct report *report, const struct frame_label *label)
{
    bool python = label->kind == frame_kind_names[FRAME_PYTHON];
    if (!*label->function)
        grid_add(grid, STYLE_FAINT, "%s%s%s", *label->module ? label->file : "",
                 *label->module && *label->file ? "  " : "",
                 frame_label_name(label) == label->kind ? "" : label->kind);
    else if (label->origin == ORIGIN_USER && *label->file && label->line > 0)
        grid_add(grid, STYLE_PLAIN, "%s:%d", text_short_path(report, label->file), label->line);
    else if (python)
        grid_add(grid, STYLE_FAINT, "%s:%d", label->module, label->line);
    else if (report->selection->query->group_by & 1 << KEY_LINE && label->line > 0)
        grid_add(grid, STYLE_FAINT, "%s %s:%d", text_short_name(report, label->module),
                 text_file_name(label->file), label->line);
    else
        grid_add(grid, STYLE_FAINT, "%s", text_short_name(report, label->module));
}

static void draw_heading(struct page *page, const struct report *report)
{
    const struct selection *selection = report->selection;
    const struct totals *totals = &selection->totals;
    const struct result *result = selection->result;
    bool partial = selection->query->filters.count ||
                   totals->to_ns - totals->from_ns != result->elapsed_ns - result->kept_from_ns;
    page_line(page, STYLE_STRONG, "%s", *result->command ? result->command : result->path);
    page_paragraph(page, STYLE_PLAIN, 0,
                   "%s%s CPU in %s · %" PRId64 " process%s, %" PRId64 " thread%s · %s sample%s, %s apart",
                   partial ? "Selected: " : "", units_format_time((double)totals->cpu_ns / 1e9).text,
                   units_format_time((double)(totals->to_ns - totals->from_ns) / 1e9).text, totals->processes,
                   totals->processes == 1 ? "" : "es", totals->threads, text_plural(totals->threads),
                   units_format_count(totals->samples).text, text_plural(totals->samples),
                   units_format_time((double)result->interval_ns / 1e9).text);
    if (result->clock_error_ns > 0)
        page_paragraph(page, STYLE_FAINT, 0, "Times on different hosts agree within %s.",
                       units_format_time((double)result->clock_error_ns / 1e9).text);
    if (selection_kinds_of_metric(selection) & WAIT_EVENTS)
        page_paragraph(page, STYLE_PLAIN, 0, "Times are %s: %s over all threads.",
                       selection->query->metric == METRIC_WAIT ? "waits" : "CPU and waits together",
                       units_format_time((double)totals->value / 1e9).text);
    view_builder *view = report->view->build;
    if (result->secrets_masked && view == view_summary)
        page_paragraph(page, STYLE_FAINT, 0, "Masked %s secret%s as ***; --keep-secrets would keep %s.",
                       units_format_count(result->secrets_masked).text, text_plural(result->secrets_masked),
                       result->secrets_masked == 1 ? "it" : "them");
    if (result->waits_are_sampled && (view == view_waits || view == view_gil))
        page_paragraph(page, STYLE_FAINT, 0,
                       "Waits were sampled from outside: times are estimates, and counts are of the waits "
                       "that a sample saw.");
    enum metric metric = selection->query->metric;
    if (metric_is_bytes(metric) && metric_has_stacks(metric) && report->view->build != view_memory)
        page_paragraph(page, STYLE_PLAIN, 0, "Sizes are bytes %s: %s in all. %s",
                       metric == METRIC_ALLOCATED ? "allocated"
                       : metric == METRIC_LIVE
                           ? findings_say(selection, "still live %s", findings_describe_end(selection))
                       : metric == METRIC_TOUCHED ? findings_say(selection, "touched, at their peak after %s",
                                                                 findings_time(selection, totals->touched_ns))
                                                  : findings_say(selection, "held at the peak, after %s",
                                                                 findings_time(selection, totals->peak_ns)),
                       findings_estimate(selection, heap_sums_of(&totals->heap, metric)),
                       findings_describe_sampling(selection));
    if (totals->idle_ns)
        page_paragraph(page, STYLE_PLAIN, 0,
                       "Idle waits are %s of that, and count for neither order nor shares.",
                       units_format_time((double)totals->idle_ns / 1e9).text);
    if (metric == METRIC_PEAK && view != view_memory && heap_peak_misleads(selection))
        page_paragraph(page, STYLE_PLAIN, 0,
                       "Much of the peak was never touched, and took no memory: see --metric touched.");
    if (totals->paused_ns)
        page_paragraph(page, STYLE_PLAIN, 0, "Nothing was recorded during %s of that time.",
                       units_format_time((double)totals->paused_ns / 1e9).text);
}

void text_draw_warnings(struct page *page, const warning_vec *warnings)
{
    if (warnings->count)
        page_gap(page);
    for (size_t i = 0; i < warnings->count; i++) {
        // The last ones are about losses, and must not be crowded out.
        if (i < MOST_WARNINGS || i + LOSS_WARNINGS >= warnings->count)
            page_paragraph(page, STYLE_WARNING, 2, "Warning: %s", warnings->at[i].message);
        else if (i == MOST_WARNINGS)
            page_paragraph(page, STYLE_WARNING, 2, "… %zu more; --format json has all",
                           warnings->count - MOST_WARNINGS - LOSS_WARNINGS);
    }
}

void text_write(const struct report *report, buffer *out)
{
    const struct result *result = report->selection->result;
    struct page page = {out, report->width, report->colour};
    draw_heading(&page, report);
    bool about_ranges = report->view->build == view_ranges || report->view->build == view_events;
    if (report->table->rows.count || report->table->appendix) {
        report->view->draw(&page, report);
    } else {
        page_gap(&page);
        page_paragraph(&page, STYLE_PLAIN, 0, "Nothing to show: %s.",
                       report->view->build == view_gil                     ? "no thread held a GIL"
                       : report->view->build == view_waits                 ? "no thread waited"
                       : metric_is_bytes(report->selection->query->metric) ? "no recorded memory matches"
                       : !about_ranges                                     ? "no sample matches"
                       : result->labels.count > 1
                           ? "no range matches"
                           : "no range was recorded. Mark some with plait.nvtx, or use --range-function");
        if (report->view->build == view_memory)
            page_paragraph(&page, STYLE_PLAIN, 0, "%s", findings_describe_sampling(report->selection));
    }
    text_draw_warnings(&page, &result->warnings);
}
