// Names a node of a call tree by a hash of the path to it, which is short enough for a URL and is the same
// each time that the result is opened.
#pragma once
#include "analysis/engine/selection.h"

// The parent of the roots of a group of --group-by, each of which has its own tree.
static inline uint64_t node_of_group(group_id group)
{
    return group + UINT64_C(1);
}

// The child of `parent` that has that label. A label is a frame's function, module, file and line, as far as
// the report shows them.
uint64_t node_below(uint64_t parent, const struct frame_label *label);

// Whether a frame belongs to the same node as the one above it. In a tree by module or by file, calls that
// stay inside one make a single node.
static inline bool node_continues(const struct frame_label *label, const struct frame_label *above)
{
    return !*label->function && memcmp(label, above, sizeof *label) == 0;
}

// Whether the stack passes through the node that the query asks for, when it is read from the `anchor` end.
// If so, `*steps` of its frames lead there.
bool node_is_on_stack(struct selection *selection, const frame_vec *frames, group_id group,
                      enum anchor anchor, size_t *steps);
