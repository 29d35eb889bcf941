#include "analysis/engine/call_tree.h"

#include "analysis/engine/nodes.h"

// A part of a bucket's stack, to be added to a tree.
struct call_path {
    const struct bucket *bucket;
    const frame_vec *frames;
    enum anchor anchor; // the end that it begins at
    size_t skipped;     // frames at that end
    uint32_t parent;    // the id of the entry that it hangs from, or 0
    group_id group;     // paths of different groups share no node
    size_t levels;      // it adds no more nodes than this; 0 for all
    frame_labeller *label;
};

// Returns the id of the last node.
static uint32_t add_path(struct tally *tree, const struct selection *selection, const struct call_path *path)
{
    struct result *result = selection->result;
    unsigned keys = selection->query->group_by;
    const frame_vec *frames = path->frames;
    const struct tally_entry *node = NULL;
    size_t depth = 0;
    for (size_t step = path->skipped; step < frames->count && (!path->levels || depth < path->levels);
         step++) {
        size_t index = path->anchor == ANCHOR_LEAF ? frames->count - 1 - step : step;
        const struct result_frame *frame = &frames->at[index];
        struct tally_key key = {
            .label = path->label ? path->label(result, frame) : frame_label(result, frame, keys),
            .group = path->group,
            .place = node ? tally_id(tree, node) : path->parent,
        };
        if (node && node_continues(&key.label, &node->key.label))
            key = node->key;
        else
            depth++;
        node = tally_count(tree, &key, path->bucket, index + 1 == frames->count);
    }
    return node ? tally_id(tree, node) : path->parent;
}

void call_tree_build(struct selection *selection, const bucket_vec *buckets, enum anchor anchor,
                     frame_labeller *label, struct tally *out)
{
    int64_t levels = selection->query->levels;
    vec_each (bucket, buckets) {
        struct call_path path = {.bucket = bucket,
                                 .frames = selection_frames(selection, bucket->stack),
                                 .anchor = anchor,
                                 .group = bucket->group,
                                 .levels = levels ? (size_t)levels + 1 : 0,
                                 .label = label};
        if (node_is_on_stack(selection, path.frames, bucket->group, anchor, &path.skipped))
            add_path(out, selection, &path);
    }
}

// Stacks that have the same functions get the same number.
static uint32_t number_of_stack(struct interner *stacks, const frame_vec *frames)
{
    SCOPED(drop_vec) id_vec functions = {0};
    vec_each (frame, frames)
        vec_push(&functions, frame->function);
    return intern(stacks, functions.at, functions.count * sizeof *functions.at, NULL);
}

void call_tree_build_chains(struct selection *selection, const bucket_vec *buckets, frame_labeller *label,
                            struct tally *out)
{
    SCOPED(interner_fini) struct interner stacks = {0};
    vec_each (bucket, buckets) {
        struct call_path leaf = {.bucket = bucket,
                                 .frames = selection_frames(selection, bucket->stack),
                                 .anchor = ANCHOR_LEAF,
                                 .group = bucket->group,
                                 .levels = 1,
                                 .label = label};
        struct call_path callers = leaf;
        callers.parent = add_path(out, selection, &leaf);
        callers.skipped = 1;
        callers.levels = 0;
        callers.group = number_of_stack(&stacks, leaf.frames); // keeps the chains apart
        add_path(out, selection, &callers);
    }
}
