#include "analysis/measures/recursion.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"

// The nesting depths at which the ranges of one name occur.
struct recursion_depths {
    int64_t deepest;
    int64_t shallowest_outer; // of the instances that may have another inside, counting from 1; or 0
};

// An instance that has not been found to lie inside another, so far.
struct outermost_instance {
    int64_t time_ns, duration_ns;
    thread_id thread;
    label_id label;
    uint32_t depth, sum;
};

typedef VEC(struct outermost_instance) outermost_vec;

struct finder {
    const struct result *result;
    struct recursion_search search;
    const struct recursion_depths *depths; // by range
    struct idmap positions;                // by owner and sum: the position in `lists`, from 1
    VEC(outermost_vec) lists; // for each task, and for each sum of a thread; in the order of their ends
};

static void finder_fini(struct finder *finder)
{
    vec_each (list, &finder->lists)
        vec_fini(list);
    vec_fini(&finder->lists);
    idmap_fini(&finder->positions);
}

void recursion_init(struct recursion *recursion, struct selection *selection)
{
    *recursion = (struct recursion){selection,
                                    alloc_zeroed(selection->result->ranges.count, sizeof *recursion->depths)};
}

void recursion_fini(struct recursion *recursion)
{
    free(recursion->depths);
}

static bool can_nest(const struct range_event *instance)
{
    return instance->style == RANGE_PUSH || instance->task;
}

// An instance may have another inside it if it has nested time. Open ranges and generators' ranges may have
// one even without that, since their nested time is not counted.
void recursion_note(void *context, const struct range_event *instance)
{
    const struct recursion *recursion = context;
    struct recursion_depths *depths =
        &recursion->depths[result_range_of(recursion->selection->result, instance)];
    if (instance->style == RANGE_MARK)
        return;
    int64_t depth = MIN(MAX(instance->depth, 0), UINT32_MAX - 1);
    depths->deepest = MAX(depths->deepest, depth);
    if (instance->nested_ns || instance->unfinished || instance->style == RANGE_START)
        depths->shallowest_outer =
            MIN(depths->shallowest_outer ? depths->shallowest_outer : INT64_MAX, depth + 1);
}

static bool may_recurse(const struct recursion_depths *depths)
{
    return depths->shallowest_outer && depths->deepest >= depths->shallowest_outer;
}

static uint32_t find_list(struct finder *finder, owner_id owner, uint32_t sum)
{
    uint64_t key = hash_word(hash_word(0, (uint64_t)owner), sum);
    uint32_t position = idmap_get(&finder->positions, key);
    if (!position) {
        vec_slot(&finder->lists, finder->lists.count);
        position = (uint32_t)finder->lists.count;
        idmap_put(&finder->positions, key, position);
    }
    return position - 1;
}

static bool contains(const struct outermost_instance *outer, const struct outermost_instance *inner)
{
    return outer->sum == inner->sum && outer->depth < inner->depth && outer->time_ns <= inner->time_ns &&
           inner->time_ns + inner->duration_ns <= outer->time_ns + outer->duration_ns;
}

static void report(const struct finder *finder, const struct outermost_instance *inner)
{
    struct range_event instance = {.time_ns = inner->time_ns,
                                   .duration_ns = inner->duration_ns,
                                   .thread = inner->thread,
                                   .label = inner->label,
                                   .depth = inner->depth};
    finder->search.visit(finder->search.context, inner->sum, &instance);
}

// Reports the instances that `added` contains, or else `added` if the last one contains it. Instances arrive
// as they end, so after all that they contain. Only those that are still open arrive outermost first.
static void add_to_list(const struct finder *finder, outermost_vec *list, struct outermost_instance added)
{
    if (list->count && contains(&list->at[list->count - 1], &added)) {
        report(finder, &added);
        return;
    }
    size_t first = list->count;
    while (first && list->at[first - 1].time_ns + list->at[first - 1].duration_ns >= added.time_ns)
        first--;
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        if (contains(&added, &list->at[i]))
            report(finder, &list->at[i]);
        else
            list->at[kept++] = list->at[i];
    }
    list->count = kept;
    vec_push(list, added);
}

// A task's id is used again once its outermost range has ended, so its list is emptied. The instances in it
// may still lie inside ranges of the task in which this one began, and so move to that task's list.
static void end_task(struct finder *finder, const struct range_event *outermost)
{
    uint32_t own = find_list(finder, range_owner(0, outermost->task), 0);
    uint32_t outer = find_list(finder, range_owner(0, outermost->within), 0);
    vec_each (left, &finder->lists.at[own])
        if (outermost->within)
            vec_push(&finder->lists.at[outer], *left);
    vec_fini(&finder->lists.at[own]);
}

static void add_instance(void *context, const struct range_event *instance)
{
    struct finder *finder = context;
    const struct recursion_depths *depths = &finder->depths[result_range_of(finder->result, instance)];
    uint32_t sum = can_nest(instance) && may_recurse(depths)
                       ? finder->search.sum_of(finder->search.context, instance)
                       : 0;
    if (sum) {
        uint32_t position =
            find_list(finder, range_owner(instance->thread, instance->task), instance->task ? 0 : sum);
        outermost_vec *list = &finder->lists.at[position];
        struct outermost_instance added = {instance->time_ns,          instance->duration_ns,
                                           (uint32_t)instance->thread, (uint32_t)instance->label,
                                           (uint32_t)instance->depth,  sum};
        add_to_list(finder, list, added);
        // Nothing can contain an instance at the shallowest depth, nor what its thread did before it.
        if (!instance->task && !instance->unfinished && instance->depth < depths->shallowest_outer)
            list->count = 0;
    }
    if (instance->task && instance->task != instance->within)
        end_task(finder, instance);
}

bool recursion_find(const struct recursion *recursion, struct recursion_search search, struct error *err)
{
    struct selection *selection = recursion->selection;
    const struct result *result = selection->result;
    SCOPED(finder_fini) struct finder finder = {result, search, .depths = recursion->depths};
    bool has_any = false;
    for (size_t range = 0; range < result->ranges.count; range++)
        has_any |= may_recurse(&finder.depths[range]);
    return !has_any || selection_scan_ranges(selection, add_instance, &finder, err);
}
