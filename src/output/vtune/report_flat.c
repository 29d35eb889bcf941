// The VTune reports that are flat tables: hotspots, the difference of two results' hotspots, a source listing
// and the timeline. Each sums the selection (the events that the user's filters keep) by the fields of
// -group-by, and fills a sheet, which is a table in VTune's style. `metrics` is a bit set of enum
// cost_metric. A grouping's `leading` fields are the columns before the metrics, and its `details` are those
// after them.
#include "analysis/diff/comparison.h"
#include "analysis/engine/bins.h"
#include "analysis/engine/line_costs.h"
#include "analysis/engine/source_lines.h"
#include "output/vtune/reports.h"

static void add_group_columns(struct sheet *sheet, const struct grouping *grouping)
{
    for (size_t i = 0; i < grouping->count; i++)
        sheet_add_column(sheet, field_titles[grouping->leading[i]], SHEET_GROUP);
}

static void begin_row(struct sheet *sheet, const struct grouping *grouping, const struct group_texts *texts)
{
    sheet_add_row(sheet, 0, 0);
    for (size_t i = 0; i < grouping->count; i++) {
        enum field field = grouping->leading[i];
        table_put_text(&sheet->table, texts->of[field]);
        bool sorts_as_number = field == FIELD_LINE || field == FIELD_PID || field == FIELD_TID;
        if (sorts_as_number)
            sheet->table.cells.at[sheet->table.cells.count - 1].number = strtoll(texts->of[field], NULL, 10);
    }
}

bool vtune_hotspots(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    const struct grouping *grouping = &report->grouping;
    unsigned metrics = report->metrics;
    // VTune's tasks, which plait calls ranges, are spans of time that the program marks through ITT or NVTX.
    if (report->selection->query->with_range_time)
        metrics |= 1U << COST_RANGE_TIME | 1U << COST_RANGE_COUNT;
    // Sync objects, such as locks, are ranked by their wait time, and listed only if they have some.
    bool is_of_objects = grouping->leading[0] == FIELD_SYNC_OBJECT;
    struct regrouping_rule rule = {.namer = grouping_namer(grouping),
                                   .metric = is_of_objects ? COST_WAIT : metrics_main(metrics),
                                   .needed = is_of_objects ? 1U << COST_WAIT : metrics};
    SCOPED(drop_vec) group_sum_vec sums = {0};
    group_sums_find(report->selection, rule, &sums);

    add_group_columns(out, grouping);
    metrics_add_columns(out, metrics, "", false);
    fields_add_columns(out, grouping->details);
    vec_each (sum, &sums) {
        begin_row(out, grouping, &sum->texts);
        metrics_put(out, metrics, &sum->cost, NULL);
        fields_put(out, grouping->details, &sum->texts);
    }
    return true;
}

static void add_difference_columns(struct sheet *sheet, const struct grouping *grouping, unsigned metrics)
{
    static const char *const prefixes[] = {"Result 1", "Result 2", "Difference"};
    add_group_columns(sheet, grouping);
    if (grouping->details)
        sheet_add_column(sheet, field_titles[FIELD_MODULE], SHEET_GROUP);
    for (size_t metric = 0; metric < COST_METRIC_COUNT; metric++) {
        const struct cost_column *column = &cost_columns[metric];
        for (size_t i = 0; metrics & 1U << metric && i < COUNT_OF(prefixes); i++)
            sheet_add_column(sheet, sheet_text(sheet, "%s:%s", prefixes[i], column->title), column->type);
    }
}

bool vtune_difference(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    const unsigned comparable = 1U << COST_CPU | 1U << COST_WAIT | 1U << COST_DELTA | 1U << COST_ALLOCATED;
    unsigned metrics = report->metrics & metrics_of_result(report->other->result) & comparable;
    if (!metrics)
        return error_set(err, "the two results are of different analyses, and have no metric in common");
    struct grouping grouping = report->grouping;
    grouping.details &= 1U << FIELD_MODULE; // ids and places differ from run to run
    SCOPED(comparison_fini) struct comparison comparison = {.sides = {report->selection, report->other}};
    struct regrouping_rule rule = {.namer = grouping_namer(&grouping), .metric = COST_CPU, .needed = metrics};
    comparison_make_of_groups(&comparison, rule);

    add_difference_columns(out, &grouping, metrics);
    const struct group_texts *group = NULL;
    vec_each (change, &comparison.changes) {
        if (change->key.group != group) {
            group = change->key.group;
            struct group_texts lasting = {0}; // the sheet outlives the comparison
            for (enum field field = 0; field < FIELD_COUNT; field++)
                lasting.of[field] = group->of[field] ? intern_text(&out->texts, group->of[field]) : NULL;
            begin_row(out, &grouping, &lasting);
            fields_put(out, grouping.details, &lasting);
        }
        table_put_number(&out->table, change->total.of[BASE].value);
        table_put_number(&out->table, change->total.of[NEW].value);
        table_put_number(&out->table, -pair_change(&change->total)); // VTune's is the first less the second
    }
    return true;
}

bool vtune_source(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    struct result *result = report->selection->result;
    SCOPED(drop_vec) custom_filter_vec filters = {0};
    if (!fields_parse_filters(report->call, VT_SOURCE_OBJECT, &result->texts, &filters, err))
        return false;
    SCOPED(line_costs_fini) struct line_costs lines = {0};
    line_costs_find(report->selection, &filters, &lines);
    if (lines.other_file)
        return error_wrong_call(err, "that could be in %s or %s; add -source-object source-file-path=PATH",
                                result->files.at[lines.file], result->files.at[lines.other_file]);
    if (!lines.file)
        return error_set(err, "no sample has a source line in %s",
                         vtune_value(report->call, VT_SOURCE_OBJECT, ""));
    SCOPED(source_lines_fini) struct source_lines source = {0};
    source_lines_load(&source, result, lines.file);

    sheet_add_column(out, field_titles[FIELD_LINE], SHEET_NUMBER);
    sheet_add_column(out, "Source", SHEET_GROUP);
    metrics_add_columns(out, report->metrics, ":Total", true);
    metrics_add_columns(out, report->metrics, ":Self", false);
    for (int32_t number = lines.first_line; number <= lines.last_line; number++) {
        struct tally_costs line = line_costs_at(&lines, number);
        sheet_add_row(out, 0, 0);
        table_put_number(&out->table, number);
        table_put_text(&out->table, sheet_text(out, "%s", source_line(&source, number)));
        metrics_put(out, report->metrics, &line.total, &report->selection->totals.cost);
        metrics_put(out, report->metrics, &line.self, NULL);
    }
    return true;
}

// Adds a row for each bin, with no CPU time yet.
static void add_series(struct sheet *sheet, const struct grouping *grouping, const struct group_texts *group,
                       const struct bins *bins)
{
    for (size_t bin = 0; bin < bins->count; bin++) {
        begin_row(sheet, grouping, group);
        table_put_number(&sheet->table, (int64_t)bin);
        table_put_number(&sheet->table, bins_start_ns(bins, bin));
        table_put_number(&sheet->table, bins_end_ns(bins, bin));
        table_put_number(&sheet->table, 0);
    }
}

// The group with the busiest bin comes first.
bool vtune_timeline(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    const struct grouping *grouping = &report->grouping;
    struct bins bins = bins_for(report->selection);
    struct regrouping_rule rule = {
        .namer = grouping_namer(grouping), .metric = COST_CPU, .needed = 1U << COST_CPU};
    SCOPED(drop_vec) group_sum_vec sums = {0};
    group_sums_find(report->selection, rule, &sums);

    add_group_columns(out, grouping);
    sheet_add_column(out, "timeBin", SHEET_NUMBER);
    sheet_add_column(out, "Bin Start Time", SHEET_SECONDS);
    sheet_add_column(out, "Bin End Time", SHEET_SECONDS);
    size_t cpu_column = out->table.columns.count;
    metrics_add_columns(out, 1U << COST_CPU, ":Self", false);
    if (!sums.count && !grouping->count) // the bins are listed even if all are empty
        add_series(out, grouping, &(struct group_texts){0}, &bins);
    SCOPED(interner_fini) struct interner groups = {0};
    vec_each (sum, &sums) {
        bool is_new;
        size_t series = intern(&groups, &sum->texts, sizeof sum->texts, &is_new) - 1;
        if (is_new)
            add_series(out, grouping, &sum->texts, &bins);
        // What was stamped after the end of the run goes into the last bin.
        const struct row *row = &out->table.rows.at[series * bins.count + MIN(sum->bin, bins.count - 1)];
        out->table.cells.at[row->first_cell + cpu_column].number += sum->cost.of[COST_CPU];
    }
    return true;
}
