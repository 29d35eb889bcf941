#include "analysis/diff/group_difference.h"

static int compare_differences(const void *left, const void *right, void *order)
{
    const struct group_difference *a = left, *b = right;
    enum cost_metric metric = *(const enum cost_metric *)order;
    return COMPARE(llabs(b->saved.of[metric]), llabs(a->saved.of[metric]));
}

// Each result has its own copy of a text, so only shared copies can be compared as pointers.
static struct group_texts shared_copy(const struct group_texts *own, struct interner *texts)
{
    struct group_texts copy = {0};
    for (size_t i = 0; i < MOST_GROUP_KEYS; i++)
        if (own->of[i])
            copy.of[i] = intern_text(texts, own->of[i]);
    return copy;
}

void group_differences_find(struct costs *const sides[SIDE_COUNT], struct group_namer namer, unsigned metrics,
                            struct interner *texts, group_difference_vec *out)
{
    SCOPED(interner_fini) struct interner known = {0};
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        SCOPED(drop_vec) cost_group_vec groups = {0};
        cost_groups_find(sides[side], namer, metrics, COST_CPU, &groups);
        vec_each (group, &groups) {
            struct group_texts key = shared_copy(&group->texts, texts);
            struct group_difference *row = vec_slot(out, intern(&known, &key, sizeof key, NULL) - 1);
            row->texts = key;
            cost_add(&row->of[side], &group->cost);
        }
    }
    vec_each (row, out)
        for (size_t metric = 0; metric < COST_METRIC_COUNT; metric++)
            row->saved.of[metric] = row->of[BASE].of[metric] - row->of[NEW].of[metric];
    enum cost_metric order = (enum cost_metric)__builtin_ctz(metrics);
    if (out->count)
        qsort_r(out->at, out->count, sizeof *out->at, compare_differences, &order);
}
