// The reports that follow calls: top-down, callstacks and gprof-cc.
#include "output/vtune/reports.h"

static const struct grouping by_function = {{FIELD_FUNCTION}, 1, FUNCTION_DETAILS, false};

// Has no padding. What `place` means is up to the report.
struct node_key {
    const char *name;
    const char *details[FIELD_ADDRESS + 1];
    uint32_t parent, place;
    uint64_t caller; // in a call graph
};

struct node {
    struct node_key key;
    struct cost total, self;
    const struct cost_entry *last_counted;
    uint32_t depth;
};

struct nodes {
    struct interner keys;
    VEC(struct node) all;
};

static void nodes_fini(struct nodes *nodes)
{
    interner_fini(&nodes->keys);
    vec_fini(&nodes->all);
}

static struct node_key key_of_frame(struct costs *costs, const struct cost_entry *entry,
                                    const struct result_frame *frame, uint32_t parent, uint32_t place)
{
    struct group_texts texts = grouping_texts(&by_function, costs->selection->result, &entry->key, frame);
    struct node_key key = {.name = texts.of[FIELD_FUNCTION], .parent = parent, .place = place};
    memcpy(key.details, texts.of, sizeof key.details);
    return key;
}

// An entry counts once for a node's total. Returns its id.
static uint32_t count_for(struct nodes *nodes, struct node_key key, const struct cost_entry *entry,
                          bool is_leaf)
{
    uint32_t id = intern(&nodes->keys, &key, sizeof key, NULL);
    struct node *node = vec_slot(&nodes->all, id - 1);
    node->key = key;
    node->depth = key.parent ? nodes->all.at[key.parent - 1].depth + 1 : 0;
    if (node->last_counted != entry)
        cost_add(&node->total, &entry->cost);
    node->last_counted = entry;
    if (is_leaf)
        cost_add(&node->self, &entry->cost);
    return id;
}

static void put_details(struct sheet *sheet, const struct node *node)
{
    struct group_texts texts = {0};
    memcpy(texts.of, node->key.details, sizeof node->key.details);
    fields_put(sheet, FUNCTION_DETAILS, &texts);
}

static bool counts(const struct costs *costs, const struct cost_entry *entry)
{
    return entry->cost.of[COST_CPU] == 0 || costs->metrics & 1U << COST_CPU;
}

// The groups that are not the function come first, as one level.
static uint32_t count_group(struct nodes *nodes, const struct vtune_report *report,
                            const struct cost_entry *entry, uint32_t parent, struct sheet *sheet)
{
    struct costs *costs = report->costs;
    const frame_vec *frames = costs_frames(costs, entry);
    SCOPED(drop_vec) buffer name = {0};
    for (const enum field *field = report->grouping.leading;
         field < report->grouping.leading + report->grouping.count; field++)
        if (*field != FIELD_FUNCTION)
            buffer_printf(
                &name, "%s%s", name.count ? ", " : "",
                field_text(*field, costs->selection->result, &entry->key, &frames->at[frames->count - 1]));
    return name.count
               ? count_for(nodes,
                           (struct node_key){.name = sheet_text(sheet, "%s", name.at), .parent = parent},
                           entry, false)
               : parent;
}

static size_t main_column(const struct costs *costs)
{
    return (size_t)__builtin_popcount(costs->metrics & ((1U << costs_main_metric(costs)) - 1));
}

bool vtune_top_down(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    struct costs *costs = report->costs;
    SCOPED(nodes_fini) struct nodes nodes = {0};
    vec_each (entry, &costs->entries) {
        if (!counts(costs, entry))
            continue;
        uint32_t id = count_group(&nodes, report, entry,
                                  count_for(&nodes, (struct node_key){.name = "Total"}, entry, false), out);
        const frame_vec *frames = costs_frames(costs, entry);
        for (size_t i = 0; i < frames->count; i++)
            id = count_for(&nodes, key_of_frame(costs, entry, &frames->at[i], id, 0), entry,
                           i + 1 == frames->count);
    }
    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    costs_add_columns(out, costs->metrics, ":Total", true);
    costs_add_columns(out, costs->metrics, ":Self", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    vec_each (node, &nodes.all) {
        sheet_add_row(out, node->key.parent, node->depth);
        table_put_text(&out->table, node->key.name);
        costs_put(out, costs->metrics, &node->total, &nodes.all.at[0].total);
        costs_put(out, costs->metrics, &node->self, NULL);
        put_details(out, node);
    }
    table_order(&out->table, 1 + main_column(costs), true);
    return true;
}

// The same for stacks that have the same functions.
static uint32_t number_of_stack(struct interner *stacks, const frame_vec *frames)
{
    SCOPED(drop_vec) id_vec functions = {0};
    vec_each (frame, frames)
        vec_push(&functions, frame->function);
    return intern(stacks, functions.at, functions.count * sizeof *functions.at, NULL);
}

// Below a function come its stacks, each whole, from the caller. The first row of each has the stack's time.
bool vtune_callstacks(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    struct costs *costs = report->costs;
    SCOPED(nodes_fini) struct nodes nodes = {0};
    SCOPED(interner_fini) struct interner stacks = {0};
    vec_each (entry, &costs->entries) {
        if (!counts(costs, entry))
            continue;
        uint32_t id = count_group(&nodes, report, entry, 0, out);
        const frame_vec *frames = costs_frames(costs, entry);
        uint32_t stack = number_of_stack(&stacks, frames);
        for (size_t step = 0; step < frames->count; step++)
            id = count_for(
                &nodes,
                key_of_frame(costs, entry, &frames->at[frames->count - 1 - step], id, step ? stack : 0),
                entry, step < 2);
    }
    sheet_add_column(out, field_titles[FIELD_FUNCTION], SHEET_GROUP);
    sheet_add_column(out, "Function Stack", SHEET_GROUP);
    costs_add_columns(out, costs->metrics, "", false);
    fields_add_columns(out, FUNCTION_DETAILS);
    vec_each (node, &nodes.all) {
        sheet_add_row(out, node->key.parent, node->key.place ? 0 : node->depth);
        table_put_text(&out->table, node->key.place ? "" : node->key.name);
        table_put_text(&out->table, node->key.place ? node->key.name : "");
        costs_put(out, costs->metrics, node->key.place ? &node->self : &node->total, NULL);
        put_details(out, node);
    }
    table_order(&out->table, 2 + main_column(costs), true);
    return true;
}

struct call_graph {
    struct nodes functions;
    struct nodes calls; // of the function `place` by the function `caller`, with the callee's times
    id_vec order, indexes;
};

static void call_graph_fini(struct call_graph *graph)
{
    nodes_fini(&graph->functions);
    nodes_fini(&graph->calls);
    vec_fini(&graph->order);
    vec_fini(&graph->indexes);
}

static int compare_totals(const void *left, const void *right, void *nodes)
{
    const struct node *all = nodes;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = COMPARE(all[b].total.of[COST_CPU], all[a].total.of[COST_CPU]);
    return order ? order : COMPARE(a, b);
}

static void sort_by_total(id_vec *places, const struct nodes *nodes)
{
    if (places->count)
        qsort_r(places->at, places->count, sizeof *places->at, compare_totals, nodes->all.at);
}

static void make_graph(struct costs *costs, struct call_graph *out)
{
    vec_each (entry, &costs->entries) {
        const frame_vec *frames = costs_frames(costs, entry);
        for (uint32_t i = 0, caller = 0; entry->cost.of[COST_CPU] && i < frames->count; i++) {
            bool is_leaf = i + 1 == frames->count;
            uint32_t callee =
                count_for(&out->functions, key_of_frame(costs, entry, &frames->at[i], 0, 0), entry, is_leaf);
            if (caller)
                count_for(&out->calls, (struct node_key){.caller = caller, .place = callee}, entry, is_leaf);
            caller = callee;
        }
    }
    for (uint32_t i = 0; i < out->functions.all.count; i++)
        vec_push(&out->order, i);
    sort_by_total(&out->order, &out->functions);
    for (uint32_t index = 0; index < out->order.count; index++)
        *vec_slot(&out->indexes, out->order.at[index]) = index + 1;
}

// `whole` is 0 for a caller's or a callee's row.
static void put_graph_row(struct sheet *sheet, const struct call_graph *graph, uint32_t function,
                          const struct node *times, int64_t whole)
{
    const char *index = sheet_text(sheet, "[%u]", graph->indexes.at[function]);
    sheet_add_row(sheet, 0, 0);
    table_put_text(&sheet->table, whole ? index : "");
    if (whole)
        sheet_put_share(sheet, times->total.of[COST_CPU], whole);
    else
        table_put_absent(&sheet->table);
    table_put_number(&sheet->table, times->self.of[COST_CPU]);
    table_put_number(&sheet->table, times->total.of[COST_CPU] - times->self.of[COST_CPU]);
    table_put_text(&sheet->table,
                   sheet_text(sheet, "%s%s", whole ? "" : "  ", graph->functions.all.at[function].key.name));
    table_put_text(&sheet->table, index);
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
    SCOPED(call_graph_fini) struct call_graph graph = {0};
    make_graph(report->costs, &graph);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        sheet_add_column(out, columns[i].title, columns[i].type);
    SCOPED(drop_vec) id_vec calls = {0};
    for (uint32_t i = 0; i < graph.calls.all.count; i++)
        vec_push(&calls, i);
    sort_by_total(&calls, &graph.calls);
    int64_t whole = costs_sum(report->costs).of[COST_CPU];
    vec_each (function, &graph.order) {
        vec_each (call, &calls)
            if (graph.calls.all.at[*call].key.place == *function + 1)
                put_graph_row(out, &graph, (uint32_t)graph.calls.all.at[*call].key.caller - 1,
                              &graph.calls.all.at[*call], 0);
        put_graph_row(out, &graph, *function, &graph.functions.all.at[*function], whole);
        vec_each (call, &calls)
            if (graph.calls.all.at[*call].key.caller == *function + 1)
                put_graph_row(out, &graph, graph.calls.all.at[*call].key.place - 1,
                              &graph.calls.all.at[*call], 0);
        sheet_add_row(out, 0, 0);
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            table_put_absent(&out->table);
    }
    return true;
}

void vtune_write_gprof_index(const struct vtune_report *report, buffer *out)
{
    SCOPED(call_graph_fini) struct call_graph graph = {0};
    SCOPED(sheet_fini) struct sheet sheet = {0};
    make_graph(report->costs, &graph);
    sheet_add_column(&sheet, "Index", SHEET_GROUP);
    sheet_add_column(&sheet, "Function", SHEET_GROUP);
    vec_each (function, &graph.order) {
        sheet_add_row(&sheet, 0, 0);
        table_put_text(&sheet.table, sheet_text(&sheet, "[%u]", graph.indexes.at[*function]));
        table_put_text(&sheet.table, graph.functions.all.at[*function].key.name);
    }
    table_order(&sheet.table, 1, false);
    buffer_add_text(out, "Index by function name\n\n");
    sheet_write(&sheet, report->delimiter, "", out);
}
