// The views that are flat lists: hotspots, vectors, callers and stacks.
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "output/text/text_views.h"

enum { USUAL_ROWS = 20, USUAL_STACKS = 8, SHORTEST_FOLD = 2 };

static const char *heading_of_names(const struct query *query)
{
    for (enum key key = KEY_FUNCTION; key < KEY_THREAD; key++)
        if (query->group_by & 1U << key && !(query->group_by & 1U << KEY_LINE))
            return key_names[key];
    return "function";
}

void grid_add_busy_share(struct grid *grid, const struct report *report, enum style style, int64_t busy_ns)
{
    const struct totals *totals = &report->selection->totals;
    grid_add_part(grid, style, busy_ns, totals->value - totals->idle_ns);
}

void draw_hotspots(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,   FIT_RIGHT,   FIT_OPTIONAL, FIT_RIGHT,
                                    FIT_CUT_END, FIT_CUT_END, FIT_CUT_START};
    const struct table *table = report->table;
    const struct query *query = report->selection->query;
    bool by_total = query->sort && strcmp(query->sort, "total") == 0;
    const char *lead = by_total ? "total" : "self", *other = by_total ? "self" : "total";
    SCOPED(drop_vec) buffer keys = {0};
    for (enum key key = KEY_THREAD; key < KEY_COUNT; key++)
        if (query->group_by & 1U << key)
            buffer_printf(&keys, "%s%s", keys.count ? ", " : "", key_names[key]);
    struct grid grid;
    grid_begin(
        &grid, COUNT_OF(fits), fits,
        (const char *[]){lead, "share", "", other, buffer_text(&keys), heading_of_names(query), "where"});
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    for (size_t row = 0; row < shown; row++) {
        struct frame_label label = table_label(table, row);
        int64_t idle_ns = table_number(table, row, by_total ? "idle_total" : "idle_self");
        bool is_idle = table_number(table, row, "weight") < table_number(table, row, "self") / 2;
        grid_add_value(&grid, report, is_idle ? STYLE_FAINT : STYLE_STRONG, table_number(table, row, lead));
        grid_add_busy_share(&grid, report, text_style(&label), table_number(table, row, lead) - idle_ns);
        grid_add_value(&grid, report, STYLE_PLAIN, table_number(table, row, other));
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
        grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(&grid, report, &label);
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "row");
}

void draw_vectors(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT,   FIT_RIGHT,   FIT_RIGHT,    FIT_RIGHT,
                                    FIT_CUT_END, FIT_CUT_END, FIT_CUT_START};
    static const char *const parts[] = {"vector", "vector_loop", "scalar_loop"};
    const struct table *table = report->table;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){"self", "on vectors", "vector loops", "scalar loops", "",
                                heading_of_names(report->selection->query), "where"});
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_ROWS));
    for (size_t row = 0; row < shown; row++) {
        struct frame_label label = table_label(table, row);
        int64_t self_ns = table_number(table, row, "self");
        grid_add_time(&grid, STYLE_STRONG, self_ns);
        for (size_t i = 0; i < COUNT_OF(parts); i++) {
            int64_t part_ns = table_number(table, row, parts[i]);
            grid_add(&grid, part_ns ? STYLE_PLAIN : STYLE_FAINT, "%.0f%%",
                     100.0 * (double)part_ns / (double)MAX(self_ns, 1));
        }
        grid_add(&grid, STYLE_PLAIN, "%s", table_text(table, row, "group"));
        grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
        grid_add_place(&grid, report, &label);
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "row");
}

void draw_callers(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_OPTIONAL, FIT_CUT_END, FIT_CUT_START};
    const struct table *table = report->table;
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        while (end < table->rows.count && table->rows.at[end].section == table->rows.at[first].section)
            end++;
        if (first == 0 || text_begins_group(table, first)) {
            const char *group = table_text(table, first, "group");
            page_gap(page);
            page_paragraph(page, STYLE_STRONG, 2, "%s%s%s: %s in all, %s in itself",
                           report->selection->query->function, *group ? " in " : "", group,
                           text_value(report, table_number(table, first, "own_total")).text,
                           text_value(report, table_number(table, first, "own_self")).text);
        }
        const char *relation = table_text(table, first, "relation");
        struct grid grid;
        grid_begin(&grid, COUNT_OF(fits), fits,
                   (const char *[]){"total", "share", "",
                                    strcmp(relation, "caller") == 0 ? "called by" : "calls", "where"});
        size_t shown = MIN(end - first, text_row_limit(report, USUAL_ROWS));
        for (size_t row = first; row < first + shown; row++) {
            struct frame_label label = table_label(table, row);
            grid_add_value(&grid, report, STYLE_STRONG, table_number(table, row, "total"));
            grid_add_busy_share(&grid, report, text_style(&label),
                                table_number(table, row, "total") - table_number(table, row, "idle_total"));
            grid_add(&grid, text_style(&label), "%s", text_name(report, &label));
            grid_add_place(&grid, report, &label);
        }
        page_gap(page);
        grid_draw(&grid, page);
        text_left_out(page, end - first - shown, relation);
    }
}

// How many frames after `at` can be folded away: the inside of a run of library frames, or of a recursion.
static size_t foldable_after(const struct report *report, const struct frame_label *frames, size_t count,
                             size_t at, bool *recursive)
{
    size_t library = at + 1, same = at + 1;
    while (text_is_library(report, &frames[at]) && library + 1 < count &&
           text_is_library(report, &frames[library]))
        library++;
    while (report->limit != 0 && same + 1 < count && memcmp(&frames[same], &frames[at], sizeof *frames) == 0)
        same++;
    *recursive = same > library;
    size_t length = MAX(library, same) - at - 1;
    return length >= SHORTEST_FOLD ? length : 0;
}

void draw_stacks(struct page *page, const struct report *report)
{
    static const enum fit fits[] = {FIT_RIGHT, FIT_RIGHT, FIT_OPTIONAL, FIT_CUT_END, FIT_CUT_START};
    enum { NAME_COLUMN = 3 };
    const struct table *table = report->table;
    struct grid grid;
    grid_begin(&grid, COUNT_OF(fits), fits,
               (const char *[]){metric_is_bytes(report->selection->query->metric) ? "size" : "time", "share",
                                "", "stack, from its root", "where"});
    size_t shown = MIN(table->rows.count, text_row_limit(report, USUAL_STACKS));
    for (size_t row = 0; row < shown; row++) {
        const struct cell *cell = table_cell(table, row, "frames");
        const struct frame_label *frames = table->frames.at + cell->first_frame;
        size_t count = (size_t)cell->number;
        if (row > 0) {
            grid_add(&grid, STYLE_PLAIN, "%s", "");
            grid_skip_to(&grid, 0);
        }
        grid_add_value(&grid, report, STYLE_STRONG, table_number(table, row, "value"));
        grid_add_busy_share(&grid, report, text_style(&frames[count - 1]),
                            table_number(table, row, "weight"));
        if (*table_text(table, row, "group")) {
            grid_add(&grid, STYLE_STRONG, "%s", table_text(table, row, "group"));
            grid_skip_to(&grid, 0);
        }
        for (size_t i = 0; i < count; i++) {
            grid_skip_to(&grid, NAME_COLUMN);
            grid_add(&grid, text_style(&frames[i]), "%s", text_name(report, &frames[i]));
            grid_add_place(&grid, report, &frames[i]);
            bool recursive;
            size_t folded = foldable_after(report, frames, count, i, &recursive);
            if (folded) {
                grid_skip_to(&grid, NAME_COLUMN);
                grid_add(&grid, STYLE_FAINT, recursive ? "… %zu more of the same" : "… %zu library frames",
                         folded);
                grid_skip_to(&grid, 0);
            }
            i += folded;
        }
    }
    page_gap(page);
    grid_draw(&grid, page);
    text_left_out(page, table->rows.count - shown, "stack");
}
