// Names a node of a call tree by a hash of the path to it, which is short enough for a URL and is the same
// each time that the result is opened.
#pragma once
#include "analysis/engine/selection.h"

// The parent of a group's roots.
static inline uint64_t node_of_group(group_id group)
{
    return group + UINT64_C(1);
}

// The child of `parent` that has that label.
uint64_t node_below(uint64_t parent, const struct frame_label *label);

// Whether a frame belongs to the same node as the one above it. In a tree by module or by file, calls that
// stay inside one make a single node.
static inline bool node_goes_on(const struct frame_label *label, const struct frame_label *above)
{
    return !*label->function && memcmp(label, above, sizeof *label) == 0;
}

// Whether the stack passes through the query's node. If so, `*steps` of its frames lead there.
bool node_is_on(struct selection *selection, const frame_vec *frames, group_id group, enum anchor anchor,
                size_t *steps);
