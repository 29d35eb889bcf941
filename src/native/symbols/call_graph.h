// Which functions of a library call or jump to which others, as far as its code says so directly. The
// functions are those of its unwind table, so no symbols are needed. Only a branch to the very start of a
// function counts, which rules out nearly all the bytes that merely look like one.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "native/symbols/image.h"

struct call_edge {
    uint32_t target; // an index into `functions`
    bool is_call;    // else it is a tail call, or a jump between a function and its `.cold` part
};

struct graph_function {
    uint64_t start, end;
    bool has_edges; // they have been looked for
    size_t first_edge, end_edge;
};

struct call_graph {
    const struct image *image;
    VEC(struct graph_function) functions; // by address
    VEC(struct call_edge) edges;
    struct idmap by_start;
};

// Lists the functions, and reads none of their code. `image` is the library's ELF file, and must outlive the
// graph.
void call_graph_init(struct call_graph *graph, const struct image *image);
// The function with this index, and its edges, for which its code is read the first time.
const struct graph_function *call_graph_with_edges(struct call_graph *graph, uint32_t index);
// The function that starts at the address, or NULL.
const struct graph_function *call_graph_find(const struct call_graph *graph, uint64_t address);
void call_graph_fini(struct call_graph *graph);
