// `plait report summary` as text. Each row of its table is a finding, such as a hot line or a diagnosed
// problem. The findings are printed by their column "section", and then come the commands to try next.
#include "analysis/findings/findings.h"
#include "analysis/measures/heap.h"
#include "common/base/numbers.h"
#include "output/text/text_views.h"

static bool is_in(const struct table *table, size_t row, const char *section)
{
    return strcmp(table_text(table, row, "section"), section) == 0;
}

// Draws the findings of one section, each with its percentage of the total and a bar.
static void draw_shares(struct page *page, const struct report *report, const char *section,
                        const char *heading, enum style style)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_LEFT_OPTIONAL, FIT_CUT_END, FIT_CUT_END, FIT_CUT_END};
    const struct table *table = report->table;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits, NULL);
    for (size_t row = 0, shown = 0; row < table->rows.count && shown < text_row_limit(report, SIZE_MAX);
         row++) {
        if (!is_in(table, row, section))
            continue;
        shown++;
        if (is_in(table, row, "waits")) { // a wait has its time, and no share or bar
            int64_t time_ns = table_number(table, row, "value");
            grid_add(&grid, style, "%s", time_ns ? units_format_time((double)time_ns / 1e9).text : "");
            grid_skip_to(&grid, 2);
        } else if (is_in(table, row, "peak_lines")) {
            // If much of the heap's peak was never touched, these rows are shares of the touched bytes.
            const struct heap_sums *all = &report->selection->totals.heap;
            grid_add_share(&grid, style, table_number(table, row, "value"),
                           heap_peak_misleads(report->selection) ? all->touched.bytes : all->peak.bytes);
        } else {
            grid_add_share(&grid, style, table_number(table, row, "value"), report->selection->totals.value);
        }
        grid_add(&grid, STYLE_PLAIN, "%s", text_short_name(report, table_text(table, row, "name")));
        grid_add(&grid, STYLE_FAINT, "%s", text_short_name(report, table_text(table, row, "place")));
        grid_add(&grid, STYLE_FAINT, "%s", table_text(table, row, "note"));
    }
    if (grid.cells.count) {
        page_gap(page);
        page_paragraph(page, STYLE_STRONG, 2, "%s", heading);
    }
    grid_draw(&grid, page);
}

static void draw_diagnoses(struct page *page, const struct table *table)
{
    for (size_t row = 0; row < table->rows.count; row++) {
        if (is_in(table, row, "diagnoses")) {
            page_gap(page);
            page_paragraph(page, STYLE_WARNING, 2, "%s", table_text(table, row, "title"));
            page_paragraph(page, STYLE_PLAIN, 0, "%s", table_text(table, row, "detail"));
            page_command(page, table_text(table, row, "next_command"));
        }
    }
}

// The first finding of each section, and each note, has a command worth trying next.
static void draw_next_commands(struct page *page, const struct table *table)
{
    page_gap(page);
    page_line(page, STYLE_STRONG, "Next");
    for (size_t row = 0; row < table->rows.count; row++) {
        const char *command = table_text(table, row, "next_command");
        bool repeats = row > 0 && command == table_text(table, row - 1, "next_command");
        bool begins_section = row == 0 || !is_in(table, row - 1, table_text(table, row, "section"));
        bool was_shown = repeats || is_in(table, row, "diagnoses");
        if (*command && !was_shown && (begins_section || is_in(table, row, "notes")))
            page_command(page, command);
    }
}

void draw_summary(struct page *page, const struct report *report)
{
    const struct table *table = report->table;
    for (size_t row = 0; row < table->rows.count; row++)
        if (is_in(table, row, "overview"))
            page_paragraph(page, STYLE_PLAIN, 0, "%s", table_text(table, row, "detail"));
    for (size_t row = 0; row < table->rows.count; row++)
        if (is_in(table, row, "use"))
            page_paragraph(page, STYLE_PLAIN, 0, "%s", table_text(table, row, "title"));
    draw_diagnoses(page, table);
    draw_shares(page, report, "groups", "Groups", STYLE_PLAIN);
    draw_shares(page, report, "lines", "Your lines, with the library code that they call", STYLE_PYTHON);
    draw_shares(page, report, "functions", "Functions, by their own time", STYLE_NATIVE);
    draw_shares(page, report, "ranges", "Ranges, with the CPU inside them", STYLE_MARKER);
    draw_shares(page, report, "waits", "Waits, the costliest first", STYLE_PLAIN);
    for (size_t row = 0; row < table->rows.count; row++)
        if (is_in(table, row, "peak"))
            draw_shares(page, report, "peak_lines",
                        findings_say(report->selection, "%s. %s", table_text(table, row, "title"),
                                     table_text(table, row, "note")),
                        STYLE_PYTHON);
    page_gap(page);
    for (size_t row = 0; row < table->rows.count; row++)
        if (is_in(table, row, "notes"))
            page_paragraph(page, STYLE_PLAIN, 2, "%s. %s", table_text(table, row, "title"),
                           table_text(table, row, "detail"));
    draw_next_commands(page, table);
}
