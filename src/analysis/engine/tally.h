// Sums self and total values under keys, such as functions. Its input is buckets, each of which is the sum of
// the events with one stack in one group of --group-by. A bucket counts once for a key's total, however often
// the key recurs in its stack, and for its self if the key is at the leaf.
// All zeros is an empty tally.
#pragma once
#include "analysis/engine/selection.h"

// Has no padding, so that it can be hashed. The caller decides what `place` means, such as a node's parent.
struct tally_key {
    struct frame_label label;
    group_id group;
    uint32_t place;
};

struct tally_entry {
    struct tally_key key;
    int64_t self, total;
    int64_t samples;                   // the number of samples in `self`
    int64_t native;                    // the part of `self` in native code, if the caller sums that
    int64_t idle_self, idle_total;     // the parts that are waits of threads with nothing to do
    const struct bucket *last_counted; // the bucket that was last added to `total`
};

struct tally_costs {
    struct cost self, total;
};

struct tally {
    struct interner keys;
    VEC(struct tally_entry) entries; // in the order of their first use
    VEC(struct tally_costs) costs;   // one for each entry, if the buckets have all metrics at once
};

// Ids count from 1.
static inline uint32_t tally_id(const struct tally *tally, const struct tally_entry *entry)
{
    return (uint32_t)(entry - tally->entries.at) + 1;
}

static inline const struct tally_costs *tally_costs(const struct tally *tally,
                                                    const struct tally_entry *entry)
{
    return &tally->costs.at[entry - tally->entries.at];
}

// Adds the entry if it is new. Valid until the next call.
struct tally_entry *tally_find(struct tally *tally, const struct tally_key *key);
// Finds the entry and adds the bucket to its total, unless that has just been done. With `is_leaf`
// also to its self.
struct tally_entry *tally_count(struct tally *tally, const struct tally_key *key, const struct bucket *bucket,
                                bool is_leaf);
// The same for an entry that has been found, and a bucket without costs.
void tally_add(struct tally_entry *entry, const struct bucket *bucket, bool is_leaf);
// Makes an entry for each group, whatever the stacks. Its `place` is the bin of time, if the buckets have
// bins.
void tally_by_group(const bucket_vec *buckets, struct tally *out);
void tally_fini(struct tally *tally);
