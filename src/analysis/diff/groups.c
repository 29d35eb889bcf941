// Compares two results (recorded profiles) as VTune's difference report does: by groups of VTune's keys, such
// as "class". A group is named by its texts, one for each key. A change is one metric of one group, with its
// amount on each side.
#include "analysis/diff/comparison.h"

// Each result has its own copy of a text. Only the comparison's copies can be compared as pointers.
static const struct group_texts *shared_copy(struct comparison *comparison, const struct group_texts *own)
{
    struct interner *shared = &comparison->matching.texts;
    struct group_texts copy = {0};
    for (size_t key = 0; key < MOST_CUSTOM_KEYS; key++)
        if (own->of[key])
            copy.of[key] = intern_text(shared, own->of[key]);
    return interned_at(shared, intern(shared, &copy, sizeof copy, NULL)).bytes;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return a->rank != b->rank ? COMPARE(b->rank, a->rank) : COMPARE(a->id, b->id);
}

void comparison_make_of_groups(struct comparison *comparison, struct regrouping_rule rule)
{
    for (enum side side = BASE; side < SIDE_COUNT; side++) {
        SCOPED(drop_vec) group_sum_vec sums = {0};
        group_sums_find(comparison->sides[side], rule, &sums);
        vec_each (sum, &sums) {
            struct change_key key = {.group = shared_copy(comparison, &sum->texts)};
            for (key.metric = 0; key.metric < COST_METRIC_COUNT; key.metric++)
                if (rule.needed & 1U << key.metric)
                    comparison_find(comparison, key)->total.of[side].value += sum->cost.of[key.metric];
        }
    }
    // A group's changes lie together, and stay so because they all get the rank of its first.
    const struct change *first = NULL;
    vec_each (change, &comparison->changes) {
        if (!first || first->key.group != change->key.group)
            first = change;
        change->rank = (double)llabs(pair_change(&first->total));
    }
    vec_sort(&comparison->changes, compare_ranks);
}
