// The reports that have one row for each group: hotspots, its difference, a source listing and the timeline.
#include "analysis/diff/group_difference.h"
#include "analysis/engine/cost_calls.h"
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
        table_put_text(&sheet->table, texts->of[grouping->leading[i]]);
        if (grouping->leading[i] == FIELD_LINE || grouping->leading[i] == FIELD_PID ||
            grouping->leading[i] == FIELD_TID)
            sheet->table.cells.at[sheet->table.cells.count - 1].number =
                strtoll(texts->of[grouping->leading[i]], NULL, 10);
    }
}

bool vtune_hotspots(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    const struct grouping *grouping = &report->grouping;
    unsigned metrics = report->costs->metrics |
                       (report->costs->has_ranges ? 1U << COST_RANGE_TIME | 1U << COST_RANGE_COUNT : 0);
    bool is_of_objects = grouping->leading[0] == FIELD_SYNC_OBJECT;
    SCOPED(drop_vec) cost_group_vec groups = {0};
    cost_groups_find(report->costs, grouping_namer(grouping), is_of_objects ? 1U << COST_WAIT : metrics,
                     is_of_objects ? COST_WAIT : costs_main_metric(report->costs), &groups);
    add_group_columns(out, grouping);
    metrics_add_columns(out, metrics, "", false);
    fields_add_columns(out, grouping->details);
    vec_each (group, &groups) {
        begin_row(out, grouping, &group->texts);
        metrics_put(out, metrics, &group->cost, NULL);
        fields_put(out, grouping->details, &group->texts);
    }
    return true;
}

bool vtune_difference(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    static const char *const sides[] = {"Result 1", "Result 2", "Difference"};
    unsigned metrics = report->costs->metrics & report->other->metrics &
                       (1U << COST_CPU | 1U << COST_WAIT | 1U << COST_DELTA | 1U << COST_ALLOCATED);
    if (!metrics)
        return error_set(err, "the two results are of different analyses, and have no metric in common");
    struct grouping grouping = report->grouping;
    grouping.details &= 1U << FIELD_MODULE; // ids and places differ from run to run
    struct costs *const results[SIDE_COUNT] = {report->costs, report->other};
    SCOPED(drop_vec) group_difference_vec rows = {0};
    group_differences_find(results, grouping_namer(&grouping), metrics, &out->texts, &rows);
    add_group_columns(out, &grouping);
    if (grouping.details)
        sheet_add_column(out, field_titles[FIELD_MODULE], SHEET_GROUP);
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        for (size_t side = 0; metrics & 1U << i && side < COUNT_OF(sides); side++)
            sheet_add_column(out, sheet_text(out, "%s:%s", sides[side], cost_columns[i].title),
                             cost_columns[i].type);
    vec_each (row, &rows) {
        begin_row(out, &grouping, &row->texts);
        fields_put(out, grouping.details, &row->texts);
        for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
            const int64_t values[] = {row->of[BASE].of[i], row->of[NEW].of[i], row->saved.of[i]};
            for (size_t side = 0; metrics & 1U << i && side < COUNT_OF(values); side++)
                table_put_number(&out->table, values[side]);
        }
    }
    return true;
}

bool vtune_source(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    struct costs *costs = report->costs;
    struct result *result = costs->selection->result;
    SCOPED(drop_vec) cost_filter_vec filters = {0};
    if (!fields_parse_filters(report->call, VT_SOURCE_OBJECT, &result->texts, &filters, err))
        return false;
    SCOPED(cost_lines_fini) struct cost_lines lines = {0};
    cost_lines_find(costs, &filters, &lines);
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
    metrics_add_columns(out, costs->metrics, ":Total", true);
    metrics_add_columns(out, costs->metrics, ":Self", false);
    for (int32_t number = lines.first_line; number <= lines.last_line; number++) {
        struct tally_costs line = cost_lines_at(&lines, number);
        sheet_add_row(out, 0, 0);
        table_put_number(&out->table, number);
        table_put_text(&out->table, sheet_text(out, "%s", source_line(&source, number)));
        metrics_put(out, costs->metrics, &line.total, &costs->whole);
        metrics_put(out, costs->metrics, &line.self, NULL);
    }
    return true;
}

bool vtune_timeline(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    const struct grouping *grouping = &report->grouping;
    const struct bins *bins = &report->costs->bins;
    SCOPED(cost_series_fini) struct cost_series series = {0};
    cost_series_find(report->costs, grouping_namer(grouping), &series);
    if (!series.groups.count && !grouping->count) // the bins are listed even if all are empty
        cost_series_add_empty(&series, &(struct group_texts){0}, bins->count);
    add_group_columns(out, grouping);
    sheet_add_column(out, "timeBin", SHEET_NUMBER);
    sheet_add_column(out, "Bin Start Time", SHEET_SECONDS);
    sheet_add_column(out, "Bin End Time", SHEET_SECONDS);
    metrics_add_columns(out, 1U << COST_CPU, ":Self", false);
    for (size_t group = 0; group < series.groups.count; group++) {
        for (size_t bin = 0; bin < bins->count; bin++) {
            begin_row(out, grouping, &series.groups.at[group]);
            table_put_number(&out->table, (int64_t)bin);
            table_put_number(&out->table, bins_start_ns(bins, bin));
            table_put_number(&out->table, bins_end_ns(bins, bin));
            table_put_number(&out->table, series.cpu_ns.at[group * bins->count + bin]);
        }
    }
    return true;
}
