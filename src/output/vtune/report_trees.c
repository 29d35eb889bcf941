// The layouts of the reports that follow calls: top-down, callstacks and gprof-cc.
#include "analysis/engine/cost_calls.h"
#include "output/vtune/reports.h"

static struct frame_label label_of(struct result *result, const struct result_frame *frame)
{
    const struct cost_key none = {0};
    return (struct frame_label){.function = field_text(FIELD_FUNCTION, result, &none, frame),
                                .module = field_text(FIELD_MODULE, result, &none, frame),
                                .file = field_text(FIELD_FILE, result, &none, frame)};
}

// The fields of -group-by that are not the function come first, as one level.
static const char *heading_of(const void *context, struct result *result, const struct cost_key *key,
                              const struct result_frame *leaf)
{
    const struct grouping *grouping = context;
    SCOPED(drop_vec) buffer name = {0};
    for (size_t i = 0; i < grouping->count; i++)
        if (grouping->leading[i] != FIELD_FUNCTION)
            buffer_printf(&name, "%s%s", name.count ? ", " : "",
                          field_text(grouping->leading[i], result, key, leaf));
    return name.count ? intern_text(&result->texts, name.at) : NULL;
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

// Among the columns of the metrics.
static size_t main_column(const struct costs *costs)
{
    unsigned earlier_metrics = (1U << costs_main_metric(costs)) - 1;
    return (size_t)__builtin_popcount(costs->metrics & earlier_metrics);
}

static uint32_t indent_below(const struct sheet *sheet, uint32_t parent)
{
    return parent ? sheet->indents.at[parent] + 1 : 0;
}

bool vtune_top_down(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    struct costs *costs = report->costs;
    SCOPED(tally_fini) struct tally tree = {0};
    cost_calls_top_down(costs, (struct tree_namer){label_of, heading_of, &report->grouping}, "Total", &tree);
    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    metrics_add_columns(out, costs->metrics, ":Total", true);
    metrics_add_columns(out, costs->metrics, ":Self", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    vec_each (node, &tree.entries) {
        const struct tally_costs *sums = tally_costs(&tree, node), *root = &tree.costs.at[0];
        uint32_t parent = node->key.place;
        sheet_add_row(out, parent, indent_below(out, parent));
        table_put_text(&out->table, node->key.label.function);
        metrics_put(out, costs->metrics, &sums->total, &root->total);
        metrics_put(out, costs->metrics, &sums->self, NULL);
        put_details(out, &node->key.label);
    }
    table_order(&out->table, 1 + main_column(costs), true);
    return true;
}

// Below a function come its stacks, each whole, from the caller. The first row of each has the stack's time.
bool vtune_callstacks(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    static const struct cost nothing;
    (void)err;
    struct costs *costs = report->costs;
    SCOPED(tally_fini) struct tally tree = {0};
    cost_calls_by_leaf(costs, (struct tree_namer){label_of, heading_of, &report->grouping}, &tree);
    sheet_add_column(out, field_titles[FIELD_FUNCTION], SHEET_GROUP);
    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    metrics_add_columns(out, costs->metrics, "", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    vec_each (node, &tree.entries) {
        uint32_t parent = node->key.place;
        bool is_caller = node->key.group != 0;
        bool continues_stack = is_caller && tree.entries.at[parent - 1].key.group != 0;
        sheet_add_row(out, parent, is_caller ? 0 : indent_below(out, parent));
        table_put_text(&out->table, is_caller ? "" : node->key.label.function);
        table_put_text(&out->table, is_caller ? node->key.label.function : "");
        metrics_put(out, costs->metrics, continues_stack ? &nothing : &tally_costs(&tree, node)->total, NULL);
        put_details(out, &node->key.label);
    }
    table_order(&out->table, 2 + main_column(costs), true);
    return true;
}

static const char *name_of(const struct cost_graph *graph, uint32_t function)
{
    return graph->functions.entries.at[function - 1].key.label.function;
}

// `whole` is 0 for a caller's or a callee's row.
static void put_graph_row(struct sheet *sheet, const struct cost_graph *graph, uint32_t function,
                          const struct tally_costs *times, int64_t whole)
{
    const char *index = sheet_text(sheet, "[%u]", graph->ranks.at[function]);
    sheet_add_row(sheet, 0, 0);
    table_put_text(&sheet->table, whole ? index : "");
    if (whole)
        sheet_put_share(sheet, times->total.of[COST_CPU], whole);
    else
        table_put_absent(&sheet->table);
    table_put_number(&sheet->table, times->self.of[COST_CPU]);
    table_put_number(&sheet->table, times->total.of[COST_CPU] - times->self.of[COST_CPU]);
    table_put_text(&sheet->table, sheet_text(sheet, "%s%s", whole ? "" : "  ", name_of(graph, function)));
    table_put_text(&sheet->table, index);
}

enum relation { CALLERS, CALLEES };

static void put_calls(struct sheet *sheet, const struct cost_graph *graph, uint32_t function,
                      enum relation relation)
{
    vec_each (id, &graph->ranked_calls) {
        const struct tally_entry *call = &graph->calls.entries.at[*id - 1];
        uint32_t caller = call->key.group, callee = call->key.place;
        if (function == (relation == CALLERS ? callee : caller))
            put_graph_row(sheet, graph, relation == CALLERS ? caller : callee,
                          tally_costs(&graph->calls, call), 0);
    }
}

bool vtune_gprof(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    static const struct cost_column columns[] = {{"Index", SHEET_GROUP},
                                                 {"% CPU Time:Total", SHEET_PERCENT},
                                                 {"CPU Time:Self", SHEET_SECONDS},
                                                 {"CPU Time:Children", SHEET_SECONDS},
                                                 {"Name", SHEET_GROUP},
                                                 {"Index", SHEET_GROUP}};
    SCOPED(cost_graph_fini) struct cost_graph graph = {0};
    cost_graph_make(report->costs, label_of, &graph);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        sheet_add_column(out, columns[i].title, columns[i].type);
    int64_t whole = report->costs->whole.of[COST_CPU];
    vec_each (function, &graph.ranked_functions) {
        put_calls(out, &graph, *function, CALLERS);
        put_graph_row(out, &graph, *function, &graph.functions.costs.at[*function - 1], whole);
        put_calls(out, &graph, *function, CALLEES);
        sheet_add_row(out, 0, 0);
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            table_put_absent(&out->table);
    }
    return true;
}

void vtune_write_gprof_index(const struct vtune_report *report, buffer *out)
{
    SCOPED(cost_graph_fini) struct cost_graph graph = {0};
    SCOPED(sheet_fini) struct sheet sheet = {0};
    cost_graph_make(report->costs, label_of, &graph);
    sheet_add_column(&sheet, "Index", SHEET_GROUP);
    sheet_add_column(&sheet, "Function", SHEET_GROUP);
    vec_each (function, &graph.ranked_functions) {
        sheet_add_row(&sheet, 0, 0);
        table_put_text(&sheet.table, sheet_text(&sheet, "[%u]", graph.ranks.at[*function]));
        table_put_text(&sheet.table, name_of(&graph, *function));
    }
    table_order(&sheet.table, 1, false);
    buffer_add_text(out, "Index by function name\n\n");
    sheet_write(&sheet, report->delimiter, "", out);
}
