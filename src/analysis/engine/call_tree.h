// Adds stacks to a tally as paths of a tree. An entry's `place` is its parent's id, or 0 for a root.
#pragma once
#include "analysis/engine/tally.h"

// Says which frames make one node.
typedef struct frame_label frame_labeller(struct result *result, const struct result_frame *frame);

struct call_path {
    const struct bucket *bucket;
    const frame_vec *frames;
    enum anchor anchor;    // the end that it begins at
    size_t skipped;        // frames at that end
    uint32_t parent;       // the id of the entry that it hangs from, or 0
    group_id group;        // paths of different groups share no node
    size_t levels;         // it adds no more nodes than this; 0 for all
    frame_labeller *label; // NULL for frame_label, with the next
    unsigned keys;
};

// Returns the id of the last node.
uint32_t call_tree_add(struct tally *tree, struct result *result, const struct call_path *path);
