#include "analysis/engine/function_graph.h"

// Returns the entry's id.
static uint32_t count(struct tally *tally, struct tally_key key, const struct bucket *bucket, bool is_leaf)
{
    struct tally_entry *entry = tally_find(tally, &key);
    int64_t samples = entry->samples + (entry->last_counted == bucket ? 0 : bucket->samples);
    tally_add(entry, bucket, is_leaf);
    entry->samples = samples;
    return tally_id(tally, entry);
}

void function_graph_build(struct selection *selection, const bucket_vec *buckets, frame_labeller *label,
                          struct function_graph *out)
{
    vec_each (bucket, buckets) {
        const frame_vec *frames = selection_frames(selection, bucket->stack);
        uint32_t caller = 0;
        for (size_t i = 0; i < frames->count; i++) {
            bool is_leaf = i + 1 == frames->count;
            struct tally_key function = {.label = label(selection->result, &frames->at[i])};
            uint32_t callee = count(&out->functions, function, bucket, is_leaf);
            if (caller)
                count(&out->calls, (struct tally_key){.group = caller, .place = callee}, bucket, is_leaf);
            caller = callee;
        }
    }
}

void function_graph_fini(struct function_graph *graph)
{
    tally_fini(&graph->functions);
    tally_fini(&graph->calls);
}
