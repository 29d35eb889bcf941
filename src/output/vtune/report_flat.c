// The reports that have one row for each group: hotspots, its difference, a source listing and the timeline.
#include "analysis/engine/source_lines.h"
#include "output/vtune/reports.h"

static int compare_groups(const void *left, const void *right, void *order)
{
    const struct vtune_group *a = left, *b = right;
    size_t first = *(const enum cost_metric *)order;
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (a->cost.of[(first + i) % COST_METRIC_COUNT] != b->cost.of[(first + i) % COST_METRIC_COUNT])
            return COMPARE(b->cost.of[(first + i) % COST_METRIC_COUNT],
                           a->cost.of[(first + i) % COST_METRIC_COUNT]);
    return 0;
}

static bool has_any(const struct cost *cost, unsigned metrics)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (metrics & 1U << i && cost->of[i])
            return true;
    return false;
}

void vtune_find_groups(struct costs *costs, const struct grouping *grouping, unsigned metrics,
                       enum cost_metric order, vtune_group_vec *out)
{
    SCOPED(interner_fini) struct interner known = {0};
    vec_each (entry, &costs->entries) {
        if (!has_any(&entry->cost, metrics) ||
            !grouping_takes(grouping, costs->selection->result, &entry->key))
            continue;
        const frame_vec *frames = costs_frames(costs, entry);
        struct vtune_group key = {
            grouping_texts(grouping, costs->selection->result, &entry->key, &frames->at[frames->count - 1]),
            entry->key.bin,
            {{0}}};
        struct vtune_group *group =
            vec_slot(out, intern(&known, &key, offsetof(struct vtune_group, bin) + sizeof key.bin, NULL) - 1);
        key.cost = group->cost;
        cost_add(&key.cost, &entry->cost);
        *group = key;
    }
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_groups, &order);
}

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
                       (report->costs->has_tasks ? 1U << COST_TASK_TIME | 1U << COST_TASK_COUNT : 0);
    bool is_of_objects = grouping->leading[0] == FIELD_SYNC_OBJECT;
    SCOPED(drop_vec) vtune_group_vec groups = {0};
    vtune_find_groups(report->costs, grouping, is_of_objects ? 1U << COST_WAIT : metrics,
                      is_of_objects ? COST_WAIT : costs_main_metric(report->costs), &groups);
    add_group_columns(out, grouping);
    costs_add_columns(out, metrics, "", false);
    fields_add_columns(out, grouping->details);
    vec_each (group, &groups) {
        begin_row(out, grouping, &group->texts);
        costs_put(out, metrics, &group->cost, NULL);
        fields_put(out, grouping->details, &group->texts);
    }
    return true;
}

struct both {
    struct group_texts texts;
    struct cost costs[2];
};

// The largest first, whichever way it goes.
static int compare_differences(const void *left, const void *right, void *order)
{
    const struct cost *a = ((const struct both *)left)->costs, *b = ((const struct both *)right)->costs;
    enum cost_metric metric = *(const enum cost_metric *)order;
    return COMPARE(llabs(b[0].of[metric] - b[1].of[metric]), llabs(a[0].of[metric] - a[1].of[metric]));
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
    SCOPED(interner_fini) struct interner known = {0};
    SCOPED(drop_vec) VEC(struct both) rows = {0};
    for (size_t side = 0; side < 2; side++) {
        SCOPED(drop_vec) vtune_group_vec groups = {0};
        vtune_find_groups(side ? report->other : report->costs, &grouping, metrics, COST_CPU, &groups);
        vec_each (group, &groups) {
            for (const char **text = group->texts.of; text < group->texts.of + FIELD_COUNT; text++)
                *text = *text ? intern_text(&out->texts, *text) : NULL;
            struct both *row = vec_slot(&rows, intern(&known, &group->texts, sizeof group->texts, NULL) - 1);
            row->texts = group->texts;
            cost_add(&row->costs[side], &group->cost);
        }
    }
    enum cost_metric order = (enum cost_metric)__builtin_ctz(metrics);
    if (rows.count)
        qsort_r(rows.at, rows.count, sizeof *rows.at, compare_differences, &order);
    add_group_columns(out, &grouping);
    if (grouping.details)
        sheet_add_column(out, field_titles[FIELD_MODULE], SHEET_GROUP);
    for (size_t i = 0; i < COST_METRIC_COUNT * COUNT_OF(sides); i++)
        if (metrics & 1U << i / 3)
            sheet_add_column(out, sheet_text(out, "%s:%s", sides[i % 3], cost_columns[i / 3].title),
                             cost_columns[i / 3].type);
    vec_each (row, &rows) {
        begin_row(out, &grouping, &row->texts);
        fields_put(out, grouping.details, &row->texts);
        for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
            const int64_t values[] = {row->costs[0].of[i], row->costs[1].of[i],
                                      row->costs[0].of[i] - row->costs[1].of[i]};
            for (size_t side = 0; metrics & 1U << i && side < COUNT_OF(values); side++)
                table_put_number(&out->table, values[side]);
        }
    }
    return true;
}

struct source_line_cost {
    struct cost total, self;
    const struct cost_entry *last_counted;
};

struct listing {
    uint32_t file;
    int32_t first_line;
    VEC(struct source_line_cost) lines; // by number
};

static bool add_to_listing(struct listing *listing, struct costs *costs, const struct cost_entry *entry,
                           const field_filter_vec *filters, struct error *err)
{
    enum { LONGEST_FILE = 1 << 22 };
    struct result *result = costs->selection->result;
    const frame_vec *frames = costs_frames(costs, entry);
    vec_each (frame, frames) {
        const struct result_function *function = frame_function(result, frame);
        if (!frame->file || frame->file != function->file || frame->line <= 0 || frame->line > LONGEST_FILE ||
            !fields_match(filters, result, &entry->key, frame))
            continue;
        if (listing->file && listing->file != frame->file)
            return error_wrong_call(err,
                                    "that could be in %s or %s; add -source-object source-file-path=PATH",
                                    result->files.at[listing->file], result->files.at[frame->file]);
        int32_t first_line = function->line > 0 ? MIN(function->line, frame->line) : frame->line;
        listing->first_line = listing->file ? MIN(listing->first_line, first_line) : first_line;
        listing->file = frame->file;
        struct source_line_cost *line = vec_slot(&listing->lines, (size_t)frame->line);
        if (line->last_counted != entry)
            cost_add(&line->total, &entry->cost);
        line->last_counted = entry;
        if (frame == frames->at + frames->count - 1)
            cost_add(&line->self, &entry->cost);
    }
    return true;
}

bool vtune_source(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    struct costs *costs = report->costs;
    struct result *result = costs->selection->result;
    SCOPED(drop_vec) field_filter_vec filters = {0};
    struct listing listing = {0};
    bool sound = fields_parse_filters(report->call, VT_SOURCE_OBJECT, &result->texts, &filters, err);
    vec_each (entry, &costs->entries)
        sound = sound && add_to_listing(&listing, costs, entry, &filters, err);
    sound = sound && (listing.file || error_set(err, "no sample has a source line in %s",
                                                vtune_value(report->call, VT_SOURCE_OBJECT, "")));
    SCOPED(source_lines_fini) struct source_lines source = {0};
    if (sound)
        source_lines_load(&source, result, listing.file);
    struct cost whole = costs_sum(costs);
    sheet_add_column(out, field_titles[FIELD_LINE], SHEET_NUMBER);
    sheet_add_column(out, "Source", SHEET_GROUP);
    costs_add_columns(out, costs->metrics, ":Total", true);
    costs_add_columns(out, costs->metrics, ":Self", false);
    for (size_t number = (size_t)listing.first_line; sound && number < listing.lines.count; number++) {
        sheet_add_row(out, 0, 0);
        table_put_number(&out->table, (int64_t)number);
        table_put_text(&out->table, sheet_text(out, "%s", source_line(&source, (int)number)));
        costs_put(out, costs->metrics, &listing.lines.at[number].total, &whole);
        costs_put(out, costs->metrics, &listing.lines.at[number].self, NULL);
    }
    vec_fini(&listing.lines);
    return sound;
}

bool vtune_timeline(const struct vtune_report *report, struct sheet *out, struct error *err)
{
    (void)err;
    const struct grouping *grouping = &report->grouping;
    const struct totals *totals = &report->costs->selection->totals;
    int64_t width_ns = report->costs->bin_ns;
    size_t count = (size_t)MAX((totals->to_ns - totals->from_ns + width_ns - 1) / width_ns, 1);
    SCOPED(drop_vec) vtune_group_vec groups = {0};
    SCOPED(interner_fini) struct interner series = {0};
    SCOPED(drop_vec) VEC(int64_t) values = {0};
    vtune_find_groups(report->costs, grouping, 1U << COST_CPU, COST_CPU, &groups);
    if (!grouping->count)
        intern(&series, &(struct group_texts){0}, sizeof(struct group_texts), NULL);
    vec_each (group, &groups)
        *vec_slot(&values, (intern(&series, &group->texts, sizeof group->texts, NULL) - 1) * count +
                               MIN(group->bin, count - 1)) += group->cost.of[COST_CPU];
    add_group_columns(out, grouping);
    sheet_add_column(out, "timeBin", SHEET_NUMBER);
    sheet_add_column(out, "Bin Start Time", SHEET_SECONDS);
    sheet_add_column(out, "Bin End Time", SHEET_SECONDS);
    costs_add_columns(out, 1U << COST_CPU, ":Self", false);
    for (size_t i = 0; i < series.entries.count * count; i++) {
        int64_t bin = (int64_t)(i % count), start_ns = totals->from_ns + bin * width_ns;
        const int64_t numbers[] = {bin, start_ns, MIN(start_ns + width_ns, totals->to_ns),
                                   *vec_slot(&values, i)};
        begin_row(out, grouping, series.entries.at[i / count].bytes);
        for (size_t j = 0; j < COUNT_OF(numbers); j++)
            table_put_number(&out->table, numbers[j]);
    }
    return true;
}
