#include "analysis/measures/recursion.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"

// Of one name.
struct recursion_depths {
    int64_t deepest;
    int64_t shallowest_outer; // of the instances that may have another inside, counting from 1; or 0
};

// An instance that no other has been found to hold, so far.
struct unheld {
    int64_t time_ns, duration_ns;
    thread_id thread;
    label_id label;
    uint32_t depth, sum;
};

typedef VEC(struct unheld) unheld_vec;

struct finding {
    const struct result *result;
    struct recursion_search search;
    const struct recursion_depths *depths; // by range
    struct idmap places;
    VEC(unheld_vec) lists; // for each task, and for each sum of a thread; in the order of their ends
};

static void finding_fini(struct finding *finding)
{
    vec_each (list, &finding->lists)
        vec_fini(list);
    vec_fini(&finding->lists);
    idmap_fini(&finding->places);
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

// A generator's time is not taken off that of the range around it, and an open range has none taken off yet.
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

static uint32_t find_list(struct finding *finding, owner_id owner, uint32_t sum)
{
    uint64_t key = hash_word(hash_word(0, (uint64_t)owner), sum);
    uint32_t place = idmap_get(&finding->places, key);
    if (!place) {
        vec_slot(&finding->lists, finding->lists.count);
        place = (uint32_t)finding->lists.count;
        idmap_put(&finding->places, key, place);
    }
    return place - 1;
}

static bool holds(const struct unheld *outer, const struct unheld *inner)
{
    return outer->sum == inner->sum && outer->depth < inner->depth && outer->time_ns <= inner->time_ns &&
           inner->time_ns + inner->duration_ns <= outer->time_ns + outer->duration_ns;
}

static void report(const struct finding *finding, const struct unheld *inner)
{
    struct range_event instance = {.time_ns = inner->time_ns,
                                   .duration_ns = inner->duration_ns,
                                   .thread = inner->thread,
                                   .label = inner->label,
                                   .depth = inner->depth};
    finding->search.visit(finding->search.context, inner->sum, &instance);
}

// Instances come as they end, so after all that they hold. Only those that are still open come outermost
// first.
static void add_to_list(const struct finding *finding, unheld_vec *list, struct unheld added)
{
    if (list->count && holds(&list->at[list->count - 1], &added)) {
        report(finding, &added);
        return;
    }
    size_t first = list->count;
    while (first && list->at[first - 1].time_ns + list->at[first - 1].duration_ns >= added.time_ns)
        first--;
    size_t kept = first;
    for (size_t i = first; i < list->count; i++) {
        if (holds(&added, &list->at[i]))
            report(finding, &list->at[i]);
        else
            list->at[kept++] = list->at[i];
    }
    list->count = kept;
    vec_push(list, added);
}

// A task's number is used again after its outermost range. What that leaves may be inside the ranges of the
// task that it began in.
static void end_task(struct finding *finding, const struct range_event *outermost)
{
    uint32_t own = find_list(finding, range_owner(0, outermost->task), 0);
    uint32_t outer = find_list(finding, range_owner(0, outermost->within), 0);
    vec_each (left, &finding->lists.at[own])
        if (outermost->within)
            vec_push(&finding->lists.at[outer], *left);
    vec_fini(&finding->lists.at[own]);
}

static void add_instance(void *context, const struct range_event *instance)
{
    struct finding *finding = context;
    const struct recursion_depths *depths = &finding->depths[result_range_of(finding->result, instance)];
    uint32_t sum = can_nest(instance) && may_recurse(depths)
                       ? finding->search.sum_of(finding->search.context, instance)
                       : 0;
    if (sum) {
        uint32_t place =
            find_list(finding, range_owner(instance->thread, instance->task), instance->task ? 0 : sum);
        unheld_vec *list = &finding->lists.at[place];
        struct unheld added = {instance->time_ns,          instance->duration_ns,
                               (uint32_t)instance->thread, (uint32_t)instance->label,
                               (uint32_t)instance->depth,  sum};
        add_to_list(finding, list, added);
        // Nothing can hold the shallowest, or what the thread did before it.
        if (!instance->task && !instance->unfinished && instance->depth < depths->shallowest_outer)
            list->count = 0;
    }
    if (instance->task && instance->task != instance->within)
        end_task(finding, instance);
}

bool recursion_find(const struct recursion *recursion, struct recursion_search search, struct error *err)
{
    struct selection *selection = recursion->selection;
    const struct result *result = selection->result;
    SCOPED(finding_fini) struct finding finding = {result, search, .depths = recursion->depths};
    bool has_any = false;
    for (size_t range = 0; range < result->ranges.count; range++)
        has_any |= may_recurse(&finding.depths[range]);
    return !has_any || selection_scan_ranges(selection, add_instance, &finding, err);
}
