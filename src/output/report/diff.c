#include "output/report/diff.h"

#include "output/report/json.h"

static const char *unit_of(const struct change *change)
{
    return metric_is_bytes(change->key.metric) ? "bytes" : "seconds";
}

static const char *number_text(struct comparison *comparison, const struct change *change, int64_t value)
{
    SCOPED(drop_vec) buffer text = {0};
    buffer_add_text(&text, value < 0 ? "-" : "");
    if (metric_is_bytes(change->key.metric))
        buffer_printf(&text, "%lld", llabs(value));
    else
        report_add_seconds(&text, llabs(value));
    return intern_text(&comparison->matching.texts, text.at);
}

enum { PAIR_FIELDS = 4 };
static const char *const total_fields[PAIR_FIELDS] = {"base", "new", "change", "uncertainty"};
static const char *const self_fields[PAIR_FIELDS] = {"base_self", "new_self", "self_change",
                                                     "self_uncertainty"};

static int64_t field_of(const struct pair *pair, size_t field)
{
    const int64_t values[PAIR_FIELDS] = {pair->of[BASE].value, pair->of[NEW].value, pair_change(pair),
                                         pair_uncertainty(pair)};
    return values[field];
}

static void add_columns(struct table *out)
{
    static const char *const texts[] = {"by", "metric", "unit", "name", "domain", "object"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        table_add_column(out, texts[i], COLUMN_TEXT);
    table_add_frame_columns(out);
    table_add_column(out, "depth", COLUMN_NUMBER);
    // One column can hold both seconds and bytes, so its numbers are kept as JSON texts.
    for (size_t i = 0; i < PAIR_FIELDS; i++)
        table_add_column(out, total_fields[i], COLUMN_TEXT);
    for (size_t i = 0; i < PAIR_FIELDS; i++)
        table_add_column(out, self_fields[i], COLUMN_TEXT);
    table_add_column(out, "base_count", COLUMN_COUNT);
    table_add_column(out, "new_count", COLUMN_COUNT);
    table_add_column(out, "significant", COLUMN_TEXT);
    table_add_column(out, "idle", COLUMN_TEXT);
    table_add_internal_column(out, "place", COLUMN_NUMBER);
    table_add_internal_column(out, "weight", COLUMN_COUNT);
}

static void put_number_if(struct table *out, bool applies, int64_t number)
{
    if (applies)
        table_put_number(out, number);
    else
        table_put_absent(out);
}

static void put_change(struct comparison *comparison, const struct change *change, struct table *out)
{
    enum aspect aspect = change->key.aspect;
    bool has_self = aspect == BY_FUNCTION || aspect == BY_TREE;
    const char *const texts[] = {aspect_names[aspect],
                                 metric_names[change->key.metric],
                                 unit_of(change),
                                 change->key.function.name,
                                 aspect == BY_RANGE ? change->key.function.module : "",
                                 change->key.object ? change->key.object : ""};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        table_put_text(out, texts[i]);
    table_put_label(out, &change->label);
    put_number_if(out, aspect == BY_TREE, change->depth);
    for (size_t i = 0; i < PAIR_FIELDS; i++)
        table_put_json(out, number_text(comparison, change, field_of(&change->total, i)));
    for (size_t i = 0; i < PAIR_FIELDS; i++) {
        if (has_self)
            table_put_json(out, number_text(comparison, change, field_of(&change->self, i)));
        else
            table_put_absent(out);
    }
    bool has_counts =
        !has_self && !change->is_of_tasks && (aspect != BY_MEMORY || change->key.metric == METRIC_ALLOCATED);
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        put_number_if(out, has_counts, change->counts[side]);
    table_put_json(out, change->is_significant ? "true" : "false");
    // An idle wait is that of a thread with nothing to do.
    table_put_json(out, change->key.is_idle ? "true" : "false");
}

void diff_make_table(const struct diff_report *diff, struct table *out)
{
    struct comparison *comparison = diff->comparison;
    SCOPED(drop_vec) id_vec rows = {0}; // by a change's id
    add_columns(out);
    size_t limit = diff->report.limit > 0 ? (size_t)diff->report.limit : SIZE_MAX / 2;
    size_t counts[ASPECT_COUNT] = {0};
    vec_each (change, &comparison->changes) {
        bool is_in_tree = change->key.aspect == BY_TREE;
        counts[change->key.aspect]++;
        if (counts[change->key.aspect] > limit && !is_in_tree) {
            out->left_out++;
            continue;
        }
        int64_t place = change - comparison->changes.at;
        uint32_t row = table_add_row(out, *vec_slot(&rows, change->key.parent), change->key.aspect);
        *vec_slot(&rows, change->id) = row;
        put_change(comparison, change, out);
        table_put_number(out, place);
        // table_limit below drops the rows of least weight. It must drop only nodes of the tree, so all other
        // rows get a huge weight.
        int64_t size = change->total.of[BASE].value + change->total.of[NEW].value;
        table_put_number(out, is_in_tree ? size : INT64_MAX - place);
    }
    out->ranked_by = "weight";
    table_rank(out, "weight");
    table_limit(out, out->rows.count - counts[BY_TREE] + limit);
}

void diff_write_csv(const struct diff_report *diff, buffer *out)
{
    SCOPED(table_fini) struct table table = {0};
    diff_make_table(diff, &table);
    csv_write(&(struct report){.table = &table}, out);
}

static void add_totals(struct json *json, const struct diff_report *diff)
{
    static const char *const sides[SIDE_COUNT] = {"base_run", "new_run"};
    struct comparison *comparison = diff->comparison;
    const struct change *whole = &comparison->whole;
    json_new_line(json, 1);
    json_begin_object(json_key(json, "totals"));
    for (size_t i = 0; i < PAIR_FIELDS; i++) {
        const char *number = number_text(comparison, whole, field_of(&whole->total, i));
        buffer_add_text(json_raw(json_key(json, total_fields[i])), number);
    }
    json_bool(json_key(json, "significant"), whole->is_significant);
    if (diff->has_growth_limit)
        json_bool(json_key(json, "failed"), comparison_exceeds(comparison, diff->growth_limit));
    else
        json_null(json_key(json, "failed"));
    for (enum side side = BASE; side < SIDE_COUNT; side++)
        json_write_totals(json_key(json, sides[side]), comparison->sides[side]);
    json_end(json);
}

void diff_write_json(const struct diff_report *diff, buffer *out)
{
    const struct comparison *comparison = diff->comparison;
    SCOPED(table_fini) struct table table = {0};
    diff_make_table(diff, &table);
    struct json *json = &(struct json){.out = out};
    json_begin_report(json, "diff");
    json_string(json_key(json, "metric"), metric_names[comparison->whole.key.metric]);
    json_string(json_key(json, "unit"), unit_of(&comparison->whole));
    add_totals(json, diff);
    if (diff->report.for_viewer)
        json_integer(json_key(json, "left_out"), (int64_t)table.left_out);
    json_end_report(json, &table, &comparison->warnings, diff->report.for_viewer);
}
