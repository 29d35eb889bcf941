#include "analysis/measures/concurrent_processes.h"

#include "analysis/measures/heap.h"
#include "common/base/alloc.h"

enum { PROCESS_KEYS = 1 << KEY_TID | 1 << KEY_PROCESS | 1 << KEY_PID | 1 << KEY_RANK | 1 << KEY_HOST };

// What a process held when it ended.
struct holder {
    group_id group;
    struct estimate unfreed;
};

struct search {
    struct selection *selection;
    struct holder *holders; // by process
};

// The beginning or the end of a process that holds something.
struct edge {
    group_id group;
    process_id process;
    int64_t time_ns;
    bool is_end;
};

typedef VEC(struct edge) edge_vec;

// After an exec the new program begins just as the old one ends. The end is exclusive, so the two do not
// overlap.
static int64_t end_of(const struct result_process *process)
{
    return MAX(process->end_ns, process->start_ns + 1);
}

static bool were_all_alive_together(const struct result *result)
{
    int64_t last_start_ns = 0, first_end_ns = INT64_MAX;
    for (size_t id = 1; id < result->processes.count; id++) {
        last_start_ns = MAX(last_start_ns, result->processes.at[id].start_ns);
        first_end_ns = MIN(first_end_ns, end_of(&result->processes.at[id]));
    }
    return last_start_ns < first_end_ns;
}

static void add_blocks(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    struct search *search = context;
    struct selection *selection = search->selection;
    struct holder *holder = &search->holders[selection->result->threads.at[allocation->thread].process];
    if (!holder->unfreed.bytes && selection->query->group_by & PROCESS_KEYS)
        holder->group = groups_of_thread(&selection->groups, allocation->thread);
    estimate_add(&holder->unfreed, sums->unfreed);
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    if (a->group != b->group)
        return COMPARE(a->group, b->group);
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(b->is_end, a->is_end);
}

static void list_edges(const struct search *search, bool by_group, edge_vec *out)
{
    const struct result *result = search->selection->result;
    for (process_id id = 1; id < result->processes.count; id++) {
        group_id group = by_group ? search->holders[id].group : 0;
        if (search->holders[id].unfreed.bytes > 0) {
            vec_push(out, {group, id, result->processes.at[id].start_ns, false});
            vec_push(out, {group, id, end_of(&result->processes.at[id]), true});
        }
    }
    vec_sort(out, compare_edges);
}

// Sweeps through the sorted edges of one group to the moment at which its processes held the most. Marks
// those that were alive then, and returns what they held.
static struct estimate choose_among(const struct search *search, const struct edge *edges, size_t count)
{
    struct selection *selection = search->selection;
    int64_t bytes = 0, most_bytes = 0, best_ns = 0;
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        int64_t held_bytes = search->holders[edge->process].unfreed.bytes;
        bytes += edge->is_end ? -held_bytes : held_bytes;
        best_ns = bytes > most_bytes ? edge->time_ns : best_ns;
        most_bytes = MAX(most_bytes, bytes);
    }
    struct estimate held = {0};
    for (const struct edge *edge = edges; edge < edges + count; edge++) {
        const struct result_process *process = &selection->result->processes.at[edge->process];
        bool counts = process->start_ns <= best_ns && best_ns < end_of(process);
        selection->counts_as_live[edge->process] = counts;
        if (counts && edge->is_end)
            estimate_add(&held, search->holders[edge->process].unfreed);
    }
    return held;
}

bool concurrent_processes_choose(struct selection *selection, struct error *err)
{
    size_t count = selection->result->processes.count;
    if (were_all_alive_together(selection->result))
        return true;
    SCOPED(drop_memory) struct holder *holders = alloc_zeroed(count, sizeof *holders);
    struct search search = {selection, holders};
    if (!heap_scan(selection, add_blocks, &search, err))
        return false;
    selection->counts_as_live = alloc_zeroed(count, sizeof *selection->counts_as_live);

    SCOPED(drop_vec) edge_vec all = {0}, by_group = {0};
    list_edges(&search, false, &all);
    if (all.count)
        selection->live_in_all = choose_among(&search, all.at, all.count);
    list_edges(&search, true, &by_group);
    for (size_t first = 0, end = 0; first < by_group.count; first = end) {
        while (end < by_group.count && by_group.at[end].group == by_group.at[first].group)
            end++;
        choose_among(&search, by_group.at + first, end - first);
    }
    return true;
}
