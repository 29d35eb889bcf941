// Builds call trees from buckets. A tree is a tally with an entry for each node, which comes after its
// parent. An entry's `place` is its parent's id, or 0 for a root. Each group has roots of its own.
#pragma once
#include "analysis/engine/tally.h"

// Says which frames make one node. Where it is NULL, the query's --group-by says so.
typedef struct frame_label frame_labeller(struct result *result, const struct result_frame *frame);

// The tree grows from the `anchor` end of the stacks. If the query names a node, it has only what is below
// that. If the query limits the levels it has one more, so that the last level's children can be counted.
void call_tree_build(struct selection *selection, const bucket_vec *buckets, enum anchor anchor,
                     frame_labeller *label, struct tally *out);
// A tree from the leaves that branches only there: below a leaf, each stack is one chain of callers.
void call_tree_build_chains(struct selection *selection, const bucket_vec *buckets, frame_labeller *label,
                            struct tally *out);
