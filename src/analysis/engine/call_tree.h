// Builds call trees from buckets, which are the sums of events by stack and by group of --group-by. A tree is
// a tally (a table of self and total values) with an entry for each node, which comes after its parent. An
// entry's `place` is its parent's id, or 0 for a root. Each group has roots of its own.
#pragma once
#include "analysis/engine/tally.h"

// Gives a frame its label. Frames with equal labels under one parent make one node. Where a labeller is NULL,
// the query's --group-by decides the labels.
typedef struct frame_label frame_labeller(struct result *result, const struct result_frame *frame);

// The tree grows from the `anchor` end of the stacks. If the query names a node, the tree has only what is
// below that node. If the query limits the levels, the tree gets one level more, so that the last level's
// children can be counted.
void call_tree_build(struct selection *selection, const bucket_vec *buckets, enum anchor anchor,
                     frame_labeller *label, struct tally *out);
// A tree from the leaves that branches only there: below a leaf, each stack is one chain of callers.
void call_tree_build_chains(struct selection *selection, const bucket_vec *buckets, frame_labeller *label,
                            struct tally *out);
