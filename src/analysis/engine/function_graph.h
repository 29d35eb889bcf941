// Builds a call graph from buckets, which are the sums of events by stack. It has the time of each function,
// and of each call from one function to another.
#pragma once
#include "analysis/engine/call_tree.h"

// All zeros at first. A tally is a table of self and total times. Here an entry's `samples` include those of
// its callees.
struct function_graph {
    struct tally functions;
    struct tally calls; // an entry has the callee's times when it was called from that caller
};

void function_graph_build(struct selection *selection, const bucket_vec *buckets, frame_labeller *label,
                          struct function_graph *out);
void function_graph_fini(struct function_graph *graph);

// These give the id of an entry of `functions`.
static inline uint32_t function_graph_caller(const struct tally_entry *call)
{
    return call->key.group;
}

static inline uint32_t function_graph_callee(const struct tally_entry *call)
{
    return call->key.place;
}
