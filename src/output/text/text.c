// Writes a report as text: a heading about the run, the table of the view (the kind of report, such as
// hotspots), and the warnings. The totals are those of the selection: the events that the user's filters
// keep.
#include <inttypes.h>

#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/text.h"
#include "output/text/text_views.h"

static void note_masked_secrets(struct page *page, const struct report *report)
{
    int64_t count = report->selection->result->secrets_masked;
    if (count)
        page_paragraph(page, STYLE_FAINT, 0, "Masked %s secret%s as ***; --keep-secrets would keep %s.",
                       units_format_count(count).text, text_plural(count), count == 1 ? "it" : "them");
}

static void note_sampled_waits(struct page *page, const struct report *report)
{
    if (report->selection->result->waits_are_sampled)
        page_paragraph(page, STYLE_FAINT, 0,
                       "Waits were sampled from outside: times are estimates, and counts are of the waits "
                       "that a sample saw.");
}

struct drawer {
    const struct view *view;
    view_drawer *draw;
    view_drawer *add_note; // to the heading; may be NULL
    bool explains_sizes;   // the view says what its sizes mean, so the heading need not
};

// A view that is not listed here is drawn as a plain table.
static const struct drawer drawers[] = {
    {.view = &summary_view, .draw = draw_summary, .add_note = note_masked_secrets},
    {.view = &top_down_view, .draw = draw_top_down},
    {.view = &bottom_up_view, .draw = draw_bottom_up},
    {.view = &callers_view, .draw = draw_callers},
    {.view = &stacks_view, .draw = draw_stacks},
    {.view = &source_view, .draw = draw_source},
    {.view = &timeline_view, .draw = draw_timeline},
    {.view = &outliers_view, .draw = draw_outliers},
    {.view = &waits_view, .draw = draw_table, .add_note = note_sampled_waits},
    {.view = &gil_view, .draw = draw_table, .add_note = note_sampled_waits},
    {.view = &memory_view, .draw = draw_table, .explains_sizes = true},
};

static struct drawer drawer_of(const struct view *view)
{
    for (size_t i = 0; i < COUNT_OF(drawers); i++)
        if (drawers[i].view == view)
            return drawers[i];
    return (struct drawer){.view = view, .draw = draw_table};
}

static void draw_totals(struct page *page, const struct report *report)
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
        page_paragraph(page, STYLE_PLAIN, 0, "Times are %s: %s over all threads%s.",
                       selection->query->metric == METRIC_WAIT ? "waits" : "CPU and waits together",
                       units_format_time((double)totals->value / 1e9).text,
                       totals->task_wait_ns ? " and tasks" : "");
}

// Returns the words that follow "Sizes are bytes" in the heading. The findings_ functions format texts that
// live as long as the result.
static const char *describe_bytes(const struct selection *selection)
{
    const struct totals *totals = &selection->totals;
    switch (selection->query->metric) {
    case METRIC_ALLOCATED:
        return "allocated";
    case METRIC_LIVE:
        return findings_say(selection, "still live %s", findings_describe_end(selection));
    case METRIC_TOUCHED:
        return findings_say(selection, "touched, at their peak after %s",
                            findings_time(selection, totals->touched_ns));
    default:
        return findings_say(selection, "held at the peak, after %s",
                            findings_time(selection, totals->peak_ns));
    }
}

static void draw_heading(struct page *page, const struct report *report, const struct drawer *drawer)
{
    const struct selection *selection = report->selection;
    const struct totals *totals = &selection->totals;
    enum metric metric = selection->query->metric;
    draw_totals(page, report);
    if (drawer->add_note)
        drawer->add_note(page, report);
    if (metric_is_bytes(metric) && metric_has_stacks(metric) && !drawer->explains_sizes)
        page_paragraph(page, STYLE_PLAIN, 0, "Sizes are bytes %s: %s in all. %s", describe_bytes(selection),
                       findings_estimate(selection, heap_sums_of(&totals->heap, metric)),
                       findings_describe_sampling(selection));
    // Idle waits are those of threads with nothing to do.
    if (totals->idle_ns)
        page_paragraph(page, STYLE_PLAIN, 0,
                       "Idle waits are %s of that, and count for neither order nor shares.",
                       units_format_time((double)totals->idle_ns / 1e9).text);
    if (totals->task_wait_ns)
        page_paragraph(
            page, STYLE_PLAIN, 0,
            "Suspended tasks are ~%s of the total, by sampling. They overlap with each other and with their "
            "threads, so sums are not elapsed time.",
            units_format_time((double)totals->task_wait_ns / 1e9).text);
    if (metric == METRIC_PEAK && !drawer->explains_sizes && heap_peak_misleads(selection))
        page_paragraph(page, STYLE_PLAIN, 0,
                       "Much of the peak was never touched, and took no memory: see --metric touched.");
    if (totals->paused_ns)
        page_paragraph(page, STYLE_PLAIN, 0, "Nothing was recorded during %s of that time.",
                       units_format_time((double)totals->paused_ns / 1e9).text);
}

static const char *why_empty(const struct report *report)
{
    if (report->view->if_empty)
        return report->view->if_empty;
    if (metric_is_bytes(report->selection->query->metric))
        return "no recorded memory matches";
    if (!report->view->reads_ranges)
        return "no sample matches";
    // A range is a span of time that the program marks. Each has a label, and label 0 is a placeholder.
    if (report->selection->result->labels.count > 1)
        return "no range matches";
    return "no range was recorded. Mark some with plait.nvtx, or use --range-function";
}

void text_write(const struct report *report, buffer *out)
{
    struct page page = {out, report->width, report->colour};
    struct drawer drawer = drawer_of(report->view);
    draw_heading(&page, report, &drawer);
    if (report->table->rows.count || report->table->appendix) {
        drawer.draw(&page, report);
    } else {
        page_gap(&page);
        page_paragraph(&page, STYLE_PLAIN, 0, "Nothing to show: %s.", why_empty(report));
        if (drawer.explains_sizes)
            page_paragraph(&page, STYLE_PLAIN, 0, "%s", findings_describe_sampling(report->selection));
    }
    text_draw_warnings(&page, &report->selection->result->warnings);
}
