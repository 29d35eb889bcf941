#include "analysis/engine/call_tree.h"

#include "analysis/engine/nodes.h"

uint32_t call_tree_add(struct tally *tree, struct result *result, const struct call_path *path)
{
    const frame_vec *frames = path->frames;
    const struct tally_entry *node = NULL;
    size_t depth = 0;
    for (size_t step = path->skipped; step < frames->count && (!path->levels || depth < path->levels);
         step++) {
        size_t index = path->anchor == ANCHOR_LEAF ? frames->count - 1 - step : step;
        const struct result_frame *frame = &frames->at[index];
        struct tally_key key = {
            .label = path->label ? path->label(result, frame) : frame_label(result, frame, path->keys),
            .group = path->group,
            .place = node ? tally_id(tree, node) : path->parent,
        };
        if (node && node_goes_on(&key.label, &node->key.label))
            key = node->key;
        else
            depth++;
        node = tally_count(tree, &key, path->bucket, index + 1 == frames->count);
    }
    return node ? tally_id(tree, node) : path->parent;
}
