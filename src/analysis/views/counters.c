#include "analysis/views/counters.h"

#include <math.h>

#include "analysis/engine/bins.h"
#include "common/base/alloc.h"
#include "common/base/hash.h"
#include "common/base/text.h"

struct bin {
    double sum, least, most, last;
    int64_t count, last_ns;
};

// One counter in one group of --group-by. A label stands for a counter's name, scope and unit. Counters are
// stored as range events, with their value as the payload.
struct series {
    label_id label;
    group_id group;
    struct bin *bins; // the first is for all before the span
};

struct gathering {
    struct selection *selection;
    struct bins bins;
    bool *chosen; // by label
    struct idmap places;
    VEC(struct series) series;
    bool too_large;
};

static bool choose_counters(const struct gathering *gathering, struct error *err)
{
    enum { MOST_NAMED = 10 };
    const struct result *result = gathering->selection->result;
    const char *pattern = gathering->selection->query->counter;
    SCOPED(drop_vec) buffer names = {0};
    for (size_t i = 1, named = 0; i < result->labels.count; i++) {
        const struct result_range *range = &result->ranges.at[result->labels.at[i].range];
        if (!result->labels.at[i].is_counter)
            continue;
        gathering->chosen[i] = text_matches_range(pattern, range->domain, range->name);
        if (named++ < MOST_NAMED)
            buffer_printf(&names, "%s'%s'", names.count ? ", " : "", range->name);
    }
    return memchr(gathering->chosen, true, result->labels.count) ||
           error_set(err, "there is no counter '%s'; the result has %s", pattern,
                     names.count ? names.at : "none");
}

static void add_value(void *context, const struct range_event *event)
{
    struct gathering *gathering = context;
    struct selection *selection = gathering->selection;
    range_id range = result_range_of(selection->result, event);
    double value = payload_number_value(event->payload_type, event->payload);
    if (!gathering->chosen[event->label] || event->time_ns >= selection->to_ns || !isfinite(value) ||
        !groups_have_thread(&selection->groups, event->thread) ||
        !range_filter_keeps_domain(&selection->range_filter, range))
        return;
    group_id group = groups_of_thread(&selection->groups, event->thread);
    const struct result_label *label = &selection->result->labels.at[event->label];
    uint64_t key = hash_word(0, (uint64_t)group << 32 | range); // equal texts of a result are at one address
    key = hash_word(hash_word(key, (uintptr_t)label->category_name), (uintptr_t)label->unit);
    if (!idmap_get(&gathering->places, key)) {
        gathering->too_large |= gathering->bins.count > BINS_MOST_ROWS / (gathering->series.count + 1);
        if (gathering->too_large)
            return;
        vec_push(&gathering->series, {(uint32_t)event->label, group,
                                      alloc_zeroed(gathering->bins.count + 1, sizeof(struct bin))});
        idmap_put(&gathering->places, key, (uint32_t)gathering->series.count);
    }
    struct series *series = vec_slot(&gathering->series, idmap_get(&gathering->places, key) - 1);
    bool is_before_span = event->time_ns < gathering->bins.from_ns;
    struct bin *bin = &series->bins[is_before_span ? 0 : 1 + bins_at(&gathering->bins, event->time_ns)];
    bin->least = bin->count ? fmin(bin->least, value) : value;
    bin->most = bin->count ? fmax(bin->most, value) : value;
    bin->last = event->time_ns >= bin->last_ns ? value : bin->last;
    bin->last_ns = MAX(bin->last_ns, event->time_ns);
    bin->sum += value;
    bin->count++;
}

static void put_real(struct result *result, struct table *out, bool known, double value)
{
    if (known)
        table_put_json(out, result_payload(result, PAYLOAD_DOUBLE, (int64_t)double_to_bits(value)));
    else
        table_put_absent(out);
}

static void put_series(const struct gathering *gathering, const struct series *series, struct table *out)
{
    struct result *result = gathering->selection->result;
    const struct result_label *label = &result->labels.at[series->label];
    const struct bin *latest = series->bins;
    for (size_t i = 0; i < gathering->bins.count; i++) {
        const struct bin *bin = &series->bins[i + 1];
        latest = bin->count ? bin : latest;
        table_add_row(out, 0, (uint32_t)(series - gathering->series.at));
        selection_put_group(gathering->selection, out, series->group);
        table_put_text(out, result->ranges.at[label->range].name);
        table_put_text(out, label->category_name ? label->category_name : "");
        table_put_text(out, label->unit);
        table_put_number(out, bins_start_ns(&gathering->bins, i));
        table_put_number(out, bins_end_ns(&gathering->bins, i));
        put_real(result, out, latest->count, bin->count ? bin->sum / (double)bin->count : latest->last);
        put_real(result, out, latest->count, bin->count ? bin->least : latest->last);
        put_real(result, out, latest->count, bin->count ? bin->most : latest->last);
        table_put_number(out, bin->count);
    }
}

static void gathering_fini(struct gathering *gathering)
{
    vec_each (series, &gathering->series)
        free(series->bins);
    vec_fini(&gathering->series);
    idmap_fini(&gathering->places);
    free(gathering->chosen);
}

bool counters_add_rows(struct selection *selection, struct table *out, struct error *err)
{
    const struct query *query = selection->query;
    if ((query->group_by | (query_filtered_keys(query) & ~(1U << KEY_DOMAIN))) & (FRAME_KEYS | RANGE_KEYS))
        return error_wrong_call(
            err, "a counter has no frames and no ranges; filter and group it by thread or process");
    SCOPED(gathering_fini)
    struct gathering gathering = {.selection = selection,
                                  .bins = bins_for(selection),
                                  .chosen = alloc_zeroed(selection->result->labels.count, sizeof(bool))};
    if (!choose_counters(&gathering, err) ||
        !result_scan_ranges(selection->result, EVENT_COUNTER, 0, selection->to_ns, add_value, &gathering,
                            err))
        return false;
    if (gathering.too_large)
        return bins_refuse(err);
    vec_each (series, &gathering.series)
        put_series(&gathering, series, out);
    return true;
}
