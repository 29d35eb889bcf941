// Groups buckets by the keys of VTune's reports, such as "class". A bucket is the sum of the selected events
// with one stack, and here it has a cost: a value in every metric. The copies that this makes can be summed
// by function, or built into trees, like any buckets.
#pragma once
#include "analysis/engine/selection.h"

// `needed` and `unwanted` are sets of enum cost_metric.
struct regrouping_rule {
    struct group_namer namer; // without a function, all are in one group
    enum cost_metric metric;  // becomes each bucket's value
    unsigned needed;          // a bucket with none of these is left out; 0 to need none
    unsigned unwanted;        // a bucket with any of these is left out
};

// All zeros at first.
struct regrouping {
    bucket_vec buckets;
    struct interner names; // of the groups
    struct cost whole;     // the sum of the buckets
};

void regrouping_make(struct selection *selection, struct regrouping_rule rule, struct regrouping *out);
const struct group_texts *regrouping_texts(const struct regrouping *regrouping, group_id group);
void regrouping_fini(struct regrouping *regrouping);

// The sum of one group, in one bin of time if the query asks for a timeline.
struct group_sum {
    struct group_texts texts;
    uint32_t bin;
    struct cost cost;
};
typedef VEC(struct group_sum) group_sum_vec;

// Regroups the buckets, and sums each group. The largest in the rule's metric comes first.
void group_sums_find(struct selection *selection, struct regrouping_rule rule, group_sum_vec *out);
// Leaves the first `count`, and if there were more, one without texts for all the rest.
void group_sums_join_rest(group_sum_vec *sums, size_t count);
