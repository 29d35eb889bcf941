#include "analysis/engine/cost_groups.h"

#include "analysis/engine/tally.h"

// Ties go by the metrics that follow the first.
static int compare_groups(const void *left, const void *right, void *order)
{
    const struct cost_group *a = left, *b = right;
    size_t first = *(const enum cost_metric *)order;
    for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
        size_t metric = (first + i) % COST_METRIC_COUNT;
        if (a->cost.of[metric] != b->cost.of[metric])
            return COMPARE(b->cost.of[metric], a->cost.of[metric]);
    }
    return 0;
}

void cost_groups_find(struct costs *costs, struct group_namer namer, unsigned metrics, enum cost_metric order,
                      cost_group_vec *out)
{
    SCOPED(interner_fini) struct interner names = {0};
    SCOPED(tally_fini) struct tally tally = {0};
    vec_each (entry, &costs->entries) {
        struct group_texts texts = {0};
        if (!cost_has_any(&entry->cost, metrics) ||
            !namer.name(namer.context, costs->selection->result, &entry->key, costs_leaf(costs, entry),
                        &texts))
            continue;
        struct tally_key key = {.group = intern(&names, &texts, sizeof texts, NULL), .place = entry->key.bin};
        tally_count(&tally, &key, &entry->bucket, false);
    }
    vec_each (sum, &tally.entries) {
        const struct group_texts *texts = interned_at(&names, sum->key.group).bytes;
        vec_push(out, {*texts, sum->key.place, tally_costs(&tally, sum)->total});
    }
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_groups, &order);
}

void cost_groups_join_rest(cost_group_vec *groups, size_t count)
{
    if (groups->count <= count)
        return;
    struct cost_group rest = {0};
    for (size_t i = count; i < groups->count; i++)
        cost_add(&rest.cost, &groups->at[i].cost);
    groups->at[count] = rest;
    groups->count = count + 1;
}

void cost_series_add_empty(struct cost_series *series, const struct group_texts *group, size_t bin_count)
{
    vec_push(&series->groups, *group);
    *vec_slot(&series->cpu_ns, series->groups.count * bin_count - 1) = 0;
}

void cost_series_find(struct costs *costs, struct group_namer namer, struct cost_series *out)
{
    size_t bin_count = costs->bins.count;
    SCOPED(drop_vec) cost_group_vec busy_bins = {0};
    SCOPED(interner_fini) struct interner known = {0};
    cost_groups_find(costs, namer, 1U << COST_CPU, COST_CPU, &busy_bins);
    vec_each (busy, &busy_bins) {
        bool is_new;
        size_t group = intern(&known, &busy->texts, sizeof busy->texts, &is_new) - 1;
        if (is_new)
            cost_series_add_empty(out, &busy->texts, bin_count);
        out->cpu_ns.at[group * bin_count + MIN(busy->bin, bin_count - 1)] += busy->cost.of[COST_CPU];
    }
}

void cost_series_fini(struct cost_series *series)
{
    vec_fini(&series->groups);
    vec_fini(&series->cpu_ns);
}
