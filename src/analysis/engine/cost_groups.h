// Tallies costs by the values of some keys, such as the leaf's function and the thread: in all, or over time.
#pragma once
#include "analysis/engine/costs.h"

enum { MOST_GROUP_KEYS = 20 };

// A group's value for each key, or NULL. Equal texts must be equal pointers. Has no padding.
struct group_texts {
    const char *of[MOST_GROUP_KEYS];
};

struct group_namer {
    // Fills `out`, which is all zeros, or returns false for an entry that is in no group.
    bool (*name)(const void *context, struct result *result, const struct cost_key *key,
                 const struct result_frame *leaf, struct group_texts *out);
    const void *context;
};

struct cost_group {
    struct group_texts texts;
    uint32_t bin;
    struct cost cost;
};
typedef VEC(struct cost_group) cost_group_vec;

// Tallies the entries that have any of the set of metrics. The largest group by `order` comes first.
void cost_groups_find(struct costs *costs, struct group_namer namer, unsigned metrics, enum cost_metric order,
                      cost_group_vec *out);
// Leaves the first `count`, and if there were more, one without texts for all the rest.
void cost_groups_join_rest(cost_group_vec *groups, size_t count);

// The CPU time of each group in each bin. All zeros at first.
struct cost_series {
    VEC(struct group_texts) groups; // the one with the highest bin first
    VEC(int64_t) cpu_ns;            // all bins of the first group, then those of the next
};

void cost_series_find(struct costs *costs, struct group_namer namer, struct cost_series *out);
void cost_series_add_empty(struct cost_series *series, const struct group_texts *group, size_t bin_count);
void cost_series_fini(struct cost_series *series);
