#include "analysis/engine/regrouping.h"

#include "analysis/engine/tally.h"

void regrouping_make(struct selection *selection, struct regrouping_rule rule, struct regrouping *out)
{
    vec_each (bucket, &selection->buckets) {
        const struct cost *cost = &bucket->all_metrics->cost;
        if ((rule.needed && !cost_has_any(cost, rule.needed)) || cost_has_any(cost, rule.unwanted))
            continue;
        struct group_texts texts = {0};
        if (rule.namer.name &&
            !rule.namer.name(rule.namer.context, selection->result, &bucket->all_metrics->key,
                             selection_leaf(selection, bucket->stack), &texts))
            continue;
        struct bucket copy = *bucket;
        copy.group = intern(&out->names, &texts, sizeof texts, NULL) - 1;
        copy.value = cost->of[rule.metric];
        vec_push(&out->buckets, copy);
        cost_add(&out->whole, cost);
    }
}

const struct group_texts *regrouping_texts(const struct regrouping *regrouping, group_id group)
{
    return interned_at(&regrouping->names, group + 1).bytes;
}

void regrouping_fini(struct regrouping *regrouping)
{
    vec_fini(&regrouping->buckets);
    interner_fini(&regrouping->names);
}

// Ties go by the metrics that follow the first.
static int compare_sums(const void *left, const void *right, void *first_metric)
{
    const struct group_sum *a = left, *b = right;
    size_t first = *(const enum cost_metric *)first_metric;
    for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
        size_t metric = (first + i) % COST_METRIC_COUNT;
        if (a->cost.of[metric] != b->cost.of[metric])
            return COMPARE(b->cost.of[metric], a->cost.of[metric]);
    }
    return 0;
}

void group_sums_find(struct selection *selection, struct regrouping_rule rule, group_sum_vec *out)
{
    SCOPED(regrouping_fini) struct regrouping groups = {0};
    SCOPED(tally_fini) struct tally tally = {0};
    regrouping_make(selection, rule, &groups);
    tally_by_group(&groups.buckets, &tally);
    vec_each (entry, &tally.entries)
        vec_push(out, {.texts = *regrouping_texts(&groups, entry->key.group),
                       .bin = entry->key.place,
                       .cost = tally_costs(&tally, entry)->total});
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_sums, &rule.metric);
}

void group_sums_join_rest(group_sum_vec *sums, size_t count)
{
    if (sums->count <= count)
        return;
    struct group_sum rest = {0};
    for (size_t i = count; i < sums->count; i++)
        cost_add(&rest.cost, &sums->at[i].cost);
    sums->at[count] = rest;
    sums->count = count + 1;
}
