// `plait report top-down` and `bottom-up` as text. To fit a screen, these call trees leave out small
// branches, and fold away library frames that spend nearly all their time in one child.
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "output/text/text_table.h"

enum { DEEPEST_INDENT = 16, NONE = -1 };
#define SMALLEST_SHARE 0.005
#define PASSES_ON 0.9 // a frame passes its time on if one child has this fraction of it

// One row of the table.
struct node {
    int64_t total;
    ptrdiff_t parent; // a row, or NONE
    bool shown;
    bool folded;    // it is left out, and its children take its place
    bool pruned;    // it is left out with all below it
    bool is_last;   // among the shown children of its nearest shown ancestor
    size_t skipped; // folded frames between it and that ancestor
};

// The least total of a node that is shown by default. The busy total leaves out the waits of idle threads.
static double smallest_shown(const struct report *report)
{
    return SMALLEST_SHARE * (double)layout_busy_total(report->selection);
}

static bool may_fold(const struct report *report, size_t row, size_t parent)
{
    struct frame_label label = table_label(report->table, row), above = table_label(report->table, parent);
    bool recursion = report->limit != 0 && memcmp(&label, &above, sizeof label) == 0;
    return recursion || (text_may_fold(report, &label) && text_may_fold(report, &above));
}

// importlib's frames have a child for each import, so no one child has most of their time. They are folded
// all the same, since the imported modules' frames show where the time went.
static bool is_import_machinery(const struct report *report, size_t row)
{
    const struct table *table = report->table;
    return text_starts_with(table_text(table, row, "module"), "importlib._bootstrap") &&
           (double)table_number(table, row, "self") < smallest_shown(report);
}

// In the bottom-up tree, a branch ends at a function of the user's own that has only one caller.
static bool is_needless_caller(const struct report *report, const struct node *nodes, size_t row)
{
    const struct node *parent = &nodes[nodes[row].parent];
    return report->limit == LIMIT_DEFAULT && parent->parent != NONE && parent->total == nodes[row].total &&
           table_number(report->table, (size_t)nodes[row].parent, "origin") == ORIGIN_USER;
}

static void link_and_fold(const struct report *report, bool upwards, struct node *nodes)
{
    const struct table *table = report->table;
    SCOPED(drop_vec) VEC(ptrdiff_t) path = {0};
    for (size_t row = 0; row < table->rows.count; row++) {
        size_t depth = (size_t)table_number(table, row, "depth");
        *vec_slot(&path, depth) = (ptrdiff_t)row;
        nodes[row] = (struct node){.total = table_number(table, row, "total"),
                                   .parent = depth ? path.at[depth - 1] : NONE};
        struct node *parent = depth ? &nodes[nodes[row].parent] : NULL;
        if (!parent)
            continue;
        nodes[row].pruned = parent->pruned || (upwards && is_needless_caller(report, nodes, row));
        bool passes_on = (double)nodes[row].total >= PASSES_ON * (double)parent->total;
        if (parent->parent != NONE && !nodes[row].pruned &&
            (passes_on || is_import_machinery(report, (size_t)nodes[row].parent)))
            parent->folded = may_fold(report, (size_t)nodes[row].parent, (size_t)parent->parent);
    }
}

static int compare_descending(const void *left, const void *right)
{
    return COMPARE(*(const int64_t *)right, *(const int64_t *)left);
}

// Returns how many rows are left out.
static size_t choose_rows(const struct report *report, struct node *nodes)
{
    size_t count = report->table->rows.count;
    size_t limit = text_row_limit(report, report->view->layout->usual_rows);
    size_t left_out = count;
    SCOPED(drop_vec) VEC(int64_t) totals = {0};
    for (size_t row = 0; row < count; row++)
        if (!nodes[row].folded && !nodes[row].pruned)
            vec_push(&totals, nodes[row].total);
    vec_sort(&totals, compare_descending);
    int64_t least = limit < totals.count ? totals.at[limit - 1] : 0;
    if (report->limit == LIMIT_DEFAULT)
        least = MAX(least, (int64_t)smallest_shown(report));
    size_t room_for_ties = limit;
    vec_each (total, &totals)
        if (*total > least)
            room_for_ties--;

    for (struct node *node = nodes; node < nodes + count; node++) {
        for (; node->parent != NONE && nodes[node->parent].folded; node->parent = nodes[node->parent].parent)
            node->skipped += nodes[node->parent].skipped + 1;
        bool has_shown_parent = node->parent == NONE || nodes[node->parent].shown;
        bool is_large = node->total > least || (node->total == least && room_for_ties);
        node->shown = !node->folded && !node->pruned && has_shown_parent && is_large;
        if (!node->shown)
            continue;
        if (node->total == least)
            room_for_ties--;
        left_out -= MIN(left_out, 1 + node->skipped);
    }
    return left_out;
}

static void mark_last_children(struct node *nodes, size_t count)
{
    SCOPED(drop_memory) bool *has_later_child = alloc_zeroed(count, sizeof *has_later_child);
    for (struct node *node = nodes + count; node-- > nodes;) {
        if (node->shown && node->parent != NONE) {
            node->is_last = !has_later_child[node->parent];
            has_later_child[node->parent] = true;
        }
    }
}

// Adds the lines that join a node to its ancestors. `steps` is how far `node` is above the one being drawn.
static void add_guides(buffer *out, const struct node *nodes, const struct node *node, size_t steps)
{
    if (node->parent == NONE)
        return;
    if (steps == DEEPEST_INDENT) {
        buffer_add_text(out, "…");
        return;
    }
    add_guides(out, nodes, &nodes[node->parent], steps + 1);
    if (steps == 0)
        buffer_add_text(out, node->is_last ? "└ " : "├ ");
    else
        buffer_add_text(out, node->is_last ? " " : "│");
}

static void draw_tree(struct page *page, const struct report *report, bool upwards)
{
    const struct table *table = report->table;
    SCOPED(drop_memory) struct node *nodes = alloc_zeroed(table->rows.count, sizeof *nodes);
    link_and_fold(report, upwards, nodes);
    size_t left_out = choose_rows(report, nodes);
    mark_last_children(nodes, table->rows.count);

    struct text_table text;
    text_table_begin(&text, report, table, report->view->layout);
    bool folded = false;
    const char *group = "";
    for (size_t row = 0; row < table->rows.count; row++) {
        if (!nodes[row].shown)
            continue;
        if (strcmp(group, table_text(table, row, "group")) != 0) {
            grid_skip_to(&text.grid, text.function_column);
            group = table_text(table, row, "group");
            grid_add(&text.grid, STYLE_STRONG, "%s:", group);
            grid_end_row(&text.grid);
        }
        SCOPED(drop_vec) buffer guides = {0};
        add_guides(&guides, nodes, &nodes[row], 0);
        if (nodes[row].skipped)
            buffer_printf(&guides, "(+%zu) ", nodes[row].skipped);
        folded |= nodes[row].skipped > 0;
        text_table_add_row(&text, row);
        grid_prefix(&text.grid, text.function_column, buffer_text(&guides));
    }
    page_gap(page);
    text_table_draw(&text, page);
    if (folded)
        page_paragraph(page, STYLE_FAINT, 2, "(+N) stands for N library or recursive frames in between.");
    text_left_out(page, left_out, report->view->layout->noun);
}

void draw_top_down(struct page *page, const struct report *report)
{
    draw_tree(page, report, false);
}

void draw_bottom_up(struct page *page, const struct report *report)
{
    draw_tree(page, report, true);
}
