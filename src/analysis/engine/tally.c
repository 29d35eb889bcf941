#include "analysis/engine/tally.h"

struct tally_entry *tally_find(struct tally *tally, const struct tally_key *key)
{
    bool added;
    uint32_t id = intern(&tally->keys, key, sizeof *key, &added);
    if (added)
        vec_push(&tally->entries, {.key = *key});
    return &tally->entries.at[id - 1];
}

void tally_add(struct tally_entry *entry, const struct bucket *bucket, bool is_leaf)
{
    if (entry->last_counted != bucket) {
        entry->total += bucket->value;
        entry->idle_total += bucket->idle;
    }
    entry->last_counted = bucket;
    if (is_leaf) {
        entry->self += bucket->value;
        entry->idle_self += bucket->idle;
        entry->samples += bucket->samples;
    }
}

struct tally_entry *tally_count(struct tally *tally, const struct tally_key *key, const struct bucket *bucket,
                                bool is_leaf)
{
    struct tally_entry *entry = tally_find(tally, key);
    if (bucket->all_metrics) {
        struct tally_costs *costs = vec_slot(&tally->costs, tally_id(tally, entry) - 1);
        if (entry->last_counted != bucket)
            cost_add(&costs->total, &bucket->all_metrics->cost);
        if (is_leaf)
            cost_add(&costs->self, &bucket->all_metrics->cost);
    }
    tally_add(entry, bucket, is_leaf);
    return entry;
}

void tally_by_group(const bucket_vec *buckets, struct tally *out)
{
    vec_each (bucket, buckets) {
        struct tally_key key = {.label = {.function = "", .module = "", .file = "", .kind = ""},
                                .group = bucket->group,
                                .place = bucket->all_metrics ? bucket->all_metrics->key.bin : 0};
        tally_count(out, &key, bucket, true);
    }
}

void tally_fini(struct tally *tally)
{
    interner_fini(&tally->keys);
    vec_fini(&tally->entries);
    vec_fini(&tally->costs);
}
