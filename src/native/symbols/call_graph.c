#include "native/symbols/call_graph.h"

#include "common/base/numbers.h"
#include "native/instructions/instruction.h"

static void list_functions(struct call_graph *graph, const struct image *image)
{
    uint64_t start, end;
    for (uint64_t address = 0; address != UINT64_MAX; address = MAX(end, address + 1)) {
        if (image_function_bounds(image, address, &start, &end)) {
            vec_push(&graph->functions, {.start = start, .end = end});
            idmap_put(&graph->by_start, start, (uint32_t)graph->functions.count);
        }
    }
}

static bool is_start_of_instruction(const uint8_t *code, size_t size, size_t place)
{
    size_t offset = 0;
    struct instruction instruction;
    while (offset < place && instruction_decode(code + offset, size - offset, &instruction))
        offset += instruction.size;
    return offset == place;
}

static void add_edges(struct call_graph *graph, const struct image *image, struct graph_function *function)
{
    size_t size;
    const uint8_t *code = image_bytes_at(image, function->start, &size);
    size = MIN(size, function->end - function->start);
    function->first_edge = graph->edges.count;
    struct far_branch branch;
    for (size_t offset = 0; instruction_find_far_branch(code, size, &offset, &branch);) {
        uint64_t address = function->start + (uint64_t)branch.target;
        if (address >= function->start && address < function->end)
            continue;
        const struct graph_function *target = call_graph_find(graph, address);
        if (target && (!branch.is_doubtful || is_start_of_instruction(code, size, branch.place)))
            vec_push(&graph->edges, {(uint32_t)(target - graph->functions.at), branch.is_call});
    }
    function->end_edge = graph->edges.count;
}

void call_graph_init(struct call_graph *graph, const struct image *image)
{
    *graph = (struct call_graph){.image = image};
    list_functions(graph, image);
}

const struct graph_function *call_graph_with_edges(struct call_graph *graph, uint32_t index)
{
    struct graph_function *function = &graph->functions.at[index];
    if (!function->has_edges)
        add_edges(graph, graph->image, function);
    function->has_edges = true;
    return function;
}

const struct graph_function *call_graph_find(const struct call_graph *graph, uint64_t address)
{
    // Most of the numbers that are tried are far from any code.
    size_t count = graph->functions.count;
    if (!count || address < graph->functions.at[0].start || address > graph->functions.at[count - 1].start)
        return NULL;
    uint32_t id = idmap_get(&graph->by_start, address);
    return id ? &graph->functions.at[id - 1] : NULL;
}

void call_graph_fini(struct call_graph *graph)
{
    vec_fini(&graph->functions);
    vec_fini(&graph->edges);
    idmap_fini(&graph->by_start);
}
