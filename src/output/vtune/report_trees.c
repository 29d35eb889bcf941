// The VTune reports that show call trees: top-down and callstacks. The selected events are summed into
// buckets, one for each stack and group of -group-by. From those comes a tally: a list of tree nodes with
// their self and total metrics, in which `key.place` is the id of a node's parent, or 0 for a root. The nodes
// become the rows of a sheet, which is a table in VTune's style.
#include "analysis/engine/call_tree.h"
#include "output/vtune/reports.h"

// Joins the values of all -group-by fields except the function into `out->of[0]`. That text is the heading
// above the group's roots.
static bool name_heading(const void *context, struct result *result, const struct cost_key *key,
                         const struct result_frame *leaf, struct group_texts *out)
{
    const struct grouping *grouping = context;
    SCOPED(drop_vec) buffer name = {0};
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->leading[i] != FIELD_FUNCTION)
            buffer_printf(&name, "%s%s", name.count ? ", " : "",
                          field_text(grouping->leading[i], result, key, leaf));
    out->of[0] = name.count ? intern_text(&result->texts, name.at) : NULL;
    return true;
}

struct tree {
    const struct vtune_report *report;
    struct sheet *sheet;
    struct regrouping groups;
    struct tally group_sums; // an entry's index is its group
    struct tally nodes;
    uint32_t top_row;    // the id of the row that all others are below, or 0
    id_vec heading_rows; // by group; 0 until it has been added
    id_vec node_rows;    // by a node's id
    // Adds the row of a heading or of a root, and returns its id.
    uint32_t (*add_row)(struct tree *tree, uint32_t parent, const struct frame_label *label,
                        const struct tally_costs *sums);
};

static void tree_regroup(struct tree *tree)
{
    const struct vtune_report *report = tree->report;
    // A result that was recorded for its memory also has CPU time, which its trees leave out.
    struct regrouping_rule rule = {.namer = {name_heading, &report->grouping},
                                   .metric = metrics_main(report->metrics),
                                   .unwanted = ~report->metrics & 1U << COST_CPU};
    regrouping_make(report->selection, rule, &tree->groups);
    tally_by_group(&tree->groups.buckets, &tree->group_sums);
}

static void tree_fini(struct tree *tree)
{
    regrouping_fini(&tree->groups);
    tally_fini(&tree->group_sums);
    tally_fini(&tree->nodes);
    vec_fini(&tree->heading_rows);
    vec_fini(&tree->node_rows);
}

static uint32_t add_heading(struct tree *tree, uint32_t parent, const char *text, const struct cost *total)
{
    return tree->add_row(tree, parent, &(struct frame_label){.function = text},
                         &(struct tally_costs){.total = *total});
}

// The id of the row that a node goes below. A group's heading is added for its first root.
static uint32_t find_parent_row(struct tree *tree, const struct tally_entry *node)
{
    if (node->key.place)
        return *vec_slot(&tree->node_rows, node->key.place);
    group_id group = node->key.group;
    const char *heading = regrouping_texts(&tree->groups, group)->of[0];
    if (!heading)
        return tree->top_row;
    uint32_t *row = vec_slot(&tree->heading_rows, group);
    if (!*row)
        *row = add_heading(tree, tree->top_row, heading, &tree->group_sums.costs.at[group].total);
    return *row;
}

static void put_details(struct sheet *sheet, const struct frame_label *label)
{
    bool is_heading = !label->module;
    struct group_texts texts = {0};
    texts.of[FIELD_MODULE] = label->module;
    texts.of[FIELD_FULL_NAME] = is_heading ? NULL : label->function;
    texts.of[FIELD_FILE] = label->file;
    fields_put(sheet, FUNCTION_DETAILS, &texts);
}

// The metrics' columns begin at `first_metric_column`.
static void order_by_main_metric(struct sheet *sheet, unsigned metrics, size_t first_metric_column)
{
    unsigned earlier_metrics = metrics & ((1U << metrics_main(metrics)) - 1);
    table_order(&sheet->table, first_metric_column + (size_t)__builtin_popcount(earlier_metrics), true);
}

static uint32_t indent_below(const struct sheet *sheet, uint32_t parent)
{
    return parent ? sheet->indents.at[parent] + 1 : 0;
}

static uint32_t add_top_down_row(struct tree *tree, uint32_t parent, const struct frame_label *label,
                                 const struct tally_costs *sums)
{
    struct sheet *sheet = tree->sheet;
    uint32_t row = sheet_add_row(sheet, parent, indent_below(sheet, parent));
    table_put_text(&sheet->table, label->function);
    metrics_put(sheet, tree->report->metrics, &sums->total, &tree->groups.whole);
    metrics_put(sheet, tree->report->metrics, &sums->self, NULL);
    put_details(sheet, label);
    return row;
}

bool vtune_top_down(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    SCOPED(tree_fini) struct tree tree = {.report = report, .sheet = out, .add_row = add_top_down_row};
    tree_regroup(&tree);
    call_tree_build(report->selection, &tree.groups.buckets, ANCHOR_ROOT, fields_label_frame, &tree.nodes);

    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    metrics_add_columns(out, report->metrics, ":Total", true);
    metrics_add_columns(out, report->metrics, ":Self", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    if (tree.groups.buckets.count)
        tree.top_row = add_heading(&tree, 0, "Total", &tree.groups.whole);
    vec_each (node, &tree.nodes.entries) {
        uint32_t parent = find_parent_row(&tree, node);
        uint32_t row = add_top_down_row(&tree, parent, &node->key.label, tally_costs(&tree.nodes, node));
        *vec_slot(&tree.node_rows, tally_id(&tree.nodes, node)) = row;
    }
    order_by_main_metric(out, report->metrics, 1);
    return true;
}

static uint32_t add_function_row(struct tree *tree, uint32_t parent, const struct frame_label *label,
                                 const struct tally_costs *sums)
{
    struct sheet *sheet = tree->sheet;
    uint32_t row = sheet_add_row(sheet, parent, indent_below(sheet, parent));
    table_put_text(&sheet->table, label->function);
    table_put_text(&sheet->table, "");
    metrics_put(sheet, tree->report->metrics, &sums->total, NULL);
    put_details(sheet, label);
    return row;
}

// Only the row of a stack's innermost caller shows the stack's metrics. The rows of the outer callers show 0.
static uint32_t add_caller_row(struct tree *tree, uint32_t parent, const struct tally_entry *caller)
{
    static const struct cost nothing;
    struct sheet *sheet = tree->sheet;
    const struct tally_entry *callee = &tree->nodes.entries.at[caller->key.place - 1];
    bool is_first = callee->key.place == 0;
    uint32_t row = sheet_add_row(sheet, parent, 0);
    table_put_text(&sheet->table, "");
    table_put_text(&sheet->table, caller->key.label.function);
    metrics_put(sheet, tree->report->metrics, is_first ? &tally_costs(&tree->nodes, caller)->total : &nothing,
                NULL);
    put_details(sheet, &caller->key.label);
    return row;
}

// Below a function come the stacks that led to it, each whole, from its caller to the root.
bool vtune_callstacks(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    SCOPED(tree_fini) struct tree tree = {.report = report, .sheet = out, .add_row = add_function_row};
    tree_regroup(&tree);
    call_tree_build_chains(report->selection, &tree.groups.buckets, fields_label_frame, &tree.nodes);

    sheet_add_column(out, field_titles[FIELD_FUNCTION], SHEET_GROUP);
    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    metrics_add_columns(out, report->metrics, "", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    vec_each (node, &tree.nodes.entries) {
        uint32_t parent = find_parent_row(&tree, node);
        bool is_caller = node->key.place != 0;
        uint32_t row =
            is_caller ? add_caller_row(&tree, parent, node)
                      : add_function_row(&tree, parent, &node->key.label, tally_costs(&tree.nodes, node));
        *vec_slot(&tree.node_rows, tally_id(&tree.nodes, node)) = row;
    }
    order_by_main_metric(out, report->metrics, 2);
    return true;
}
