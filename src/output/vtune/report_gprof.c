// VTune's report gprof-cc: the call graph in gprof's layout, with each function between its callers and
// callees. It is made from the selection (the events that the user's filters keep), and fills a sheet, which
// is a table in VTune's style. A tally is a list of self and total times, for functions or for call edges,
// with ids from 1.
#include "analysis/engine/function_graph.h"
#include "output/vtune/reports.h"

static const struct cost_column columns[] = {
    {"Index", SHEET_GROUP},
    {"% CPU Time:Total", SHEET_PERCENT},
    {"CPU Time:Self", SHEET_SECONDS},
    {"CPU Time:Children", SHEET_SECONDS},
    {"Name", SHEET_GROUP},
    {"Index", SHEET_GROUP},
};

// All zeros at first.
struct ranked_graph {
    struct function_graph graph;
    id_vec functions, calls; // the ids of the graph's entries, the largest total first
    id_vec ranks;            // from 1, by a function's id; the report calls it the index
};

static int compare_totals(const void *left, const void *right, void *context)
{
    const struct tally *tally = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order = COMPARE(tally->entries.at[b - 1].total, tally->entries.at[a - 1].total);
    return order ? order : COMPARE(a, b);
}

static void list_by_total(struct tally *tally, id_vec *out)
{
    vec_each (entry, &tally->entries)
        vec_push(out, tally_id(tally, entry));
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_totals, tally);
}

static void ranked_graph_make(struct selection *selection, struct ranked_graph *out)
{
    SCOPED(regrouping_fini) struct regrouping cpu = {0};
    regrouping_make(selection, (struct regrouping_rule){.metric = COST_CPU, .needed = 1U << COST_CPU}, &cpu);
    function_graph_build(selection, &cpu.buckets, fields_label_frame, &out->graph);
    list_by_total(&out->graph.functions, &out->functions);
    list_by_total(&out->graph.calls, &out->calls);
    for (uint32_t i = 0; i < out->functions.count; i++)
        *vec_slot(&out->ranks, out->functions.at[i]) = i + 1;
}

static void ranked_graph_fini(struct ranked_graph *ranked)
{
    function_graph_fini(&ranked->graph);
    vec_fini(&ranked->functions);
    vec_fini(&ranked->calls);
    vec_fini(&ranked->ranks);
}

static const struct tally_entry *function_at(const struct ranked_graph *ranked, uint32_t id)
{
    return &ranked->graph.functions.entries.at[id - 1];
}

static const char *index_text(struct sheet *sheet, const struct ranked_graph *ranked, uint32_t function)
{
    return sheet_text(sheet, "[%u]", ranked->ranks.at[function]);
}

// `whole_ns` is 0 for a caller's or a callee's row, which has no share and is indented.
static void add_row(struct sheet *sheet, const struct ranked_graph *ranked, uint32_t function,
                    const struct tally_entry *times, int64_t whole_ns)
{
    const char *index = index_text(sheet, ranked, function);
    const char *name = function_at(ranked, function)->key.label.function;
    sheet_add_row(sheet, 0, 0);
    table_put_text(&sheet->table, whole_ns ? index : "");
    if (whole_ns)
        sheet_put_share(sheet, times->total, whole_ns);
    else
        table_put_absent(&sheet->table);
    table_put_number(&sheet->table, times->self);
    table_put_number(&sheet->table, times->total - times->self);
    table_put_text(&sheet->table, sheet_text(sheet, "%s%s", whole_ns ? "" : "  ", name));
    table_put_text(&sheet->table, index);
}

static void add_function(struct sheet *sheet, const struct ranked_graph *ranked, uint32_t function,
                         int64_t whole_ns)
{
    const struct tally_entry *calls = ranked->graph.calls.entries.at;
    vec_each (id, &ranked->calls)
        if (function_graph_callee(&calls[*id - 1]) == function)
            add_row(sheet, ranked, function_graph_caller(&calls[*id - 1]), &calls[*id - 1], 0);
    add_row(sheet, ranked, function, function_at(ranked, function), whole_ns);
    vec_each (id, &ranked->calls)
        if (function_graph_caller(&calls[*id - 1]) == function)
            add_row(sheet, ranked, function_graph_callee(&calls[*id - 1]), &calls[*id - 1], 0);

    sheet_add_row(sheet, 0, 0); // an empty line
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_put_absent(&sheet->table);
}

bool vtune_gprof(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    SCOPED(ranked_graph_fini) struct ranked_graph ranked = {0};
    ranked_graph_make(report->selection, &ranked);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        sheet_add_column(out, columns[i].title, columns[i].type);
    vec_each (function, &ranked.functions)
        add_function(out, &ranked, *function, report->selection->totals.cost.of[COST_CPU]);
    return true;
}

void vtune_write_gprof_index(const struct vtune_report *report, buffer *out)
{
    SCOPED(ranked_graph_fini) struct ranked_graph ranked = {0};
    SCOPED(sheet_fini) struct sheet sheet = {0};
    ranked_graph_make(report->selection, &ranked);
    sheet_add_column(&sheet, "Index", SHEET_GROUP);
    sheet_add_column(&sheet, "Function", SHEET_GROUP);
    vec_each (function, &ranked.functions) {
        sheet_add_row(&sheet, 0, 0);
        table_put_text(&sheet.table, index_text(&sheet, &ranked, *function));
        table_put_text(&sheet.table, function_at(&ranked, *function)->key.label.function);
    }
    table_order(&sheet.table, 1, false);
    buffer_add_text(out, "Index by function name\n\n");
    sheet_write(&sheet, report->delimiter, "", out);
}
