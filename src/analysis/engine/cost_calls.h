// Tallies costs along their stacks: as a call tree, by caller, as a call graph, or by source line.
// tally_costs gives the sums of each entry.
#pragma once
#include "analysis/engine/call_tree.h"
#include "analysis/engine/costs.h"

// A heading is a node above the frames. Its label has only a `function`, which is its text.
struct tree_namer {
    frame_labeller *label;
    // The heading that an entry goes under, or NULL. Equal texts must be equal pointers.
    const char *(*heading)(const void *context, struct result *result, const struct cost_key *key,
                           const struct result_frame *leaf);
    const void *context;
};

// A tree from the roots, all under the heading `root`.
void cost_calls_top_down(struct costs *costs, struct tree_namer namer, const char *root, struct tally *out);
// Each leaf function, and below it a chain of callers for each stack. Only a caller's `group` is not 0.
void cost_calls_by_leaf(struct costs *costs, struct tree_namer namer, struct tally *out);

// Of CPU time. All zeros at first.
struct cost_graph {
    struct tally functions;
    struct tally calls; // `group` is the caller's id and `place` the callee's, whose times these are
    id_vec ranked_functions, ranked_calls; // ids, by total time
    id_vec ranks;                          // from 1, by a function's id
};

void cost_graph_make(struct costs *costs, frame_labeller *label, struct cost_graph *out);
void cost_graph_fini(struct cost_graph *graph);

// All zeros at first.
struct cost_lines {
    file_id file;       // 0 if no frame has a line
    file_id other_file; // if the frames are of more than one; the rest is then incomplete
    int32_t first_line, last_line;
    struct tally tally;
};

// Of the frames that pass the filters, wherever they are in their stacks.
void cost_lines_find(struct costs *costs, const cost_filter_vec *filters, struct cost_lines *out);
struct tally_costs cost_lines_at(struct cost_lines *lines, int32_t line);
void cost_lines_fini(struct cost_lines *lines);
