// `plait diff` as text: the change of the total from the base result to the new one, and then a table for
// each aspect. The aspects are functions, ranges (spans of time that the program marks through NVTX or ITT),
// waits, memory and the call tree. A `pair` holds a value from each of the two results.
#include "common/base/alloc.h"
#include "common/base/text.h"
#include "output/report/diff.h"
#include "output/text/text_views.h"

// How many rows a table shows without --limit, and how many the call tree shows.
enum { USUAL_ROWS = 10, USUAL_NODES = 60 };

static struct short_text amount_text(const struct change *change, int64_t value)
{
    return metric_is_bytes(change->key.metric) ? units_format_size((double)llabs(value))
                                               : units_format_time((double)llabs(value) / 1e9);
}

static const char *sign_of(const struct pair *pair)
{
    return pair_change(pair) < 0 ? "-" : "+";
}

static struct short_text growth_text(const struct pair *pair)
{
    struct short_text out = {"new"};
    double growth = 100.0 * (double)pair_change(pair) / (double)MAX(pair->of[BASE].value, 1);
    if (!pair->of[NEW].value && pair->of[BASE].value)
        strcpy(out.text, "gone");
    else if (pair->of[BASE].value || !pair->of[NEW].value)
        snprintf(out.text, sizeof out.text, fabs(growth) < 9.95 ? "%+.1f%%" : "%+.0f%%", growth);
    return out;
}

static void draw_whole(struct page *page, const struct comparison *comparison)
{
    static const char *const titles[] = {"CPU", "CPU and waits", "Waits", "Allocated", "Peak", "Live"};
    const struct change *whole = &comparison->whole;
    const struct pair *pair = &whole->total;
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        page_line(page, STYLE_FAINT, "%-4s  %s  %s", side == BASE ? "base" : "new",
                  comparison->sides[side]->result->path, comparison->sides[side]->result->command);
    page_gap(page);
    page_paragraph(page, STYLE_STRONG, 2, "%s%s: %s → %s, %s%s ±%s (%s)%s",
                   comparison->range ? "Range " : titles[whole->key.metric],
                   comparison->range ? comparison->range : "", amount_text(whole, pair->of[BASE].value).text,
                   amount_text(whole, pair->of[NEW].value).text, sign_of(pair),
                   amount_text(whole, pair_change(pair)).text,
                   amount_text(whole, pair_uncertainty(pair)).text, growth_text(pair).text,
                   whole->is_significant ? "" : ", which may be noise");
    const struct totals *base = &comparison->sides[BASE]->totals, *fresh = &comparison->sides[NEW]->totals;
    page_paragraph(page, STYLE_PLAIN, 2, "Elapsed: %s → %s",
                   units_format_time((double)(base->to_ns - base->from_ns) / 1e9).text,
                   units_format_time((double)(fresh->to_ns - fresh->from_ns) / 1e9).text);
}

// Adds the sixth column, whose meaning depends on what is compared.
static void add_detail(struct grid *grid, const struct change *change)
{
    enum aspect aspect = change->key.aspect;
    int64_t own = pair_change(&change->self);
    if (aspect == BY_MEMORY)
        grid_add(grid, STYLE_PLAIN, "%s", metric_names[change->key.metric]);
    else if (change->is_of_tasks)
        grid_add(grid, STYLE_FAINT, "%s", "all tasks");
    else if (aspect == BY_RANGE || aspect == BY_WAIT)
        grid_add(grid, STYLE_PLAIN, "%s → %s", units_format_count(change->counts[BASE]).text,
                 units_format_count(change->counts[NEW]).text);
    else if (llabs(own) > pair_uncertainty(&change->self))
        grid_add(grid, STYLE_PLAIN, "%s%s", sign_of(&change->self), amount_text(change, own).text);
    else
        grid_add(grid, STYLE_PLAIN, "%s", "");
}

static void add_row(struct grid *grid, const struct report *report, const struct change *change)
{
    const struct pair *pair = &change->total;
    enum style style = STYLE_FAINT;
    if (change->is_significant)
        style = pair_change(pair) > 0 ? STYLE_WARNING : STYLE_STRONG;
    grid_add(grid, style, "%s%s", sign_of(pair), amount_text(change, pair_change(pair)).text);
    grid_add(grid, STYLE_FAINT, "±%s", amount_text(change, pair_uncertainty(pair)).text);
    grid_add(grid, style, "%s", growth_text(pair).text);
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        grid_add(grid, STYLE_PLAIN, "%s", amount_text(change, pair->of[side].value).text);
    add_detail(grid, change);
    grid_add(grid, layout_frame_style(&change->label), "%*s%s%s%s%s", (int)MIN(change->depth, 40), "",
             change->key.object ? change->key.object : "", change->key.object ? " in " : "",
             text_short_name(report, change->key.function.name), change->key.is_idle ? " (idle)" : "");
    if (change->key.aspect == BY_RANGE)
        grid_add(grid, STYLE_FAINT, "%s", change->key.function.module);
    else
        grid_add_place(grid, report, &change->label);
}

// Returns a flag for each change's id, which the caller frees. The ancestors of a node that has changed are
// shown too.
static bool *choose_rows(const struct diff_report *diff)
{
    const struct comparison *comparison = diff->comparison;
    bool *shown = alloc_zeroed(comparison->changes.count + 1, sizeof *shown); // by id
    for (size_t i = comparison->changes.count; i-- > 0;) {
        const struct change *change = &comparison->changes.at[i];
        shown[change->id] |= change->is_significant || diff->report.limit == 0;
        shown[change->key.parent] |= shown[change->id];
    }
    return shown;
}

static void draw_aspect(struct page *page, const struct diff_report *diff, const struct table *table,
                        enum aspect aspect)
{
    static const enum fit fits[] = {FIT_RIGHT,          FIT_RIGHT, FIT_RIGHT,   FIT_RIGHT_OPTIONAL,
                                    FIT_RIGHT_OPTIONAL, FIT_RIGHT, FIT_CUT_END, FIT_CUT_START};
    static const struct {
        const char *title, *detail, *name, *place;
    } words[ASPECT_COUNT] = {{"Functions, with what they call", "in itself", "function", "where"},
                             {"Ranges", "count", "range", "domain"},
                             {"Waits", "count", "wait", "where"},
                             {"Memory", "bytes", "function", "where"},
                             {"Call tree", "in itself", "function", "where"}};
    SCOPED(drop_memory) bool *is_shown = choose_rows(diff);
    size_t limit = text_row_limit(&diff->report, aspect == BY_TREE ? USUAL_NODES : USUAL_ROWS);
    size_t all = 0, chosen = 0;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"change", "", "", "base", "new", words[aspect].detail, words[aspect].name,
                                words[aspect].place});
    for (size_t row = 0; row < table->rows.count; row++) {
        const struct change *change = &diff->comparison->changes.at[table_number(table, row, "place")];
        if (change->key.aspect != aspect)
            continue;
        all++;
        if (!is_shown[change->id])
            continue;
        if (chosen < limit)
            add_row(&grid, &diff->report, change);
        chosen++;
    }
    if (all) {
        const char *title = !chosen && aspect == BY_FUNCTION ? "Functions" : words[aspect].title;
        page_gap(page);
        page_paragraph(page, STYLE_STRONG, 2, "%s%s", title, chosen ? "" : ": no change beyond the noise");
    }
    if (chosen)
        grid_draw(&grid, page);
    else
        grid_fini(&grid);
    text_left_out(page, chosen - MIN(chosen, limit), "change");
}

void diff_write_text(const struct diff_report *diff, buffer *out)
{
    struct page page = {out, diff->report.width, diff->report.colour};
    struct diff_report unlimited = *diff;
    unlimited.report.limit = 0;
    SCOPED(table_fini) struct table table = {0};
    diff_make_table(&unlimited, &table);
    draw_whole(&page, diff->comparison);
    for (enum aspect aspect = BY_FUNCTION; aspect < ASPECT_COUNT; aspect++)
        draw_aspect(&page, diff, &table, aspect);
    text_draw_warnings(&page, &diff->comparison->warnings);
    if (!diff->has_growth_limit)
        return;
    bool fails = comparison_exceeds(diff->comparison, diff->growth_limit);
    page_gap(&page);
    page_paragraph(&page, fails ? STYLE_WARNING : STYLE_STRONG, 2,
                   "%s by more than %g%% beyond the uncertainty.",
                   fails ? "Failed: it grew" : "Passed: it did not grow", 100 * diff->growth_limit);
    const struct pair *whole = &diff->comparison->whole.total;
    if (!fails && (double)pair_change(whole) > diff->growth_limit * (double)whole->of[BASE].value)
        page_paragraph(&page, STYLE_WARNING, 2,
                       "It may have grown by more than that. Longer runs would tell.");
}
