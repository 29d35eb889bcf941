#include "analysis/measures/instance_sets.h"

#include "analysis/measures/range_stats.h"
#include "common/base/alloc.h"
#include "common/base/text.h"

enum { MOST_TYPICAL = 200000 };

struct search {
    struct selection *selection;
    struct instance_sets *sets;
    bool *chosen; // by range
    struct durations durations;
    int64_t slow_above_ns, typical_from_ns, typical_to_ns;
    int64_t ties;                // how many more that take exactly `slow_above_ns` count as slow
    size_t stride, typical_seen; // of very many typical instances, only each `stride`th is kept
};

static bool no_such_range(const struct result *result, const char *pattern, struct error *err)
{
    SCOPED(drop_vec) text_vec names = {0};
    vec_each (range, &result->ranges)
        if (*range->name)
            vec_push(&names, range->name);
    const char *nearest = names.count ? choice_nearest(CHOICES(names.at, names.count), pattern) : NULL;
    return nearest
               ? error_set(err, "there is no range '%s'; did you mean '%s'?", pattern, nearest)
               : error_set(err, "there is no range '%s'; `plait report ranges` lists those that there are",
                           pattern);
}

static bool choose_ranges(struct search *search, struct error *err)
{
    const struct result *result = search->selection->result;
    const char *pattern = search->selection->query->range;
    if (pattern) {
        for (size_t i = 1; i < result->ranges.count; i++)
            search->chosen[i] =
                text_matches_range(pattern, result->ranges.at[i].domain, result->ranges.at[i].name);
        return memchr(search->chosen, true, result->ranges.count) || no_such_range(result, pattern, err);
    }
    SCOPED(drop_vec) range_stat_vec stats = {0};
    if (!range_stats(search->selection, &stats, err))
        return false;
    const struct range_stat *uneven = range_stats_most_uneven(&stats, &search->selection->totals);
    if (!uneven)
        return error_wrong_call(err, "no range has an instance that stands out; name one with --range NAME");
    search->chosen[uneven->range] = true;
    return true;
}

static bool is_candidate(const struct search *search, const struct range_event *instance)
{
    return instance->style != RANGE_MARK && !instance->unfinished &&
           search->chosen[result_range_of(search->selection->result, instance)];
}

static void add_durations(void *context, const struct range_event *instance, int64_t count)
{
    struct search *search = context;
    if (is_candidate(search, instance))
        durations_add(&search->durations, instance->duration_ns, count);
}

static void set_bounds(struct search *search)
{
    const struct query *query = search->selection->query;
    struct durations *durations = &search->durations;
    int64_t count = durations->count;
    search->sets->count = count;
    search->sets->median_ns = durations_quantile(durations, 0.5);
    search->typical_from_ns = durations_at(durations, count / 4);
    search->typical_to_ns = durations_at(durations, (count - 1) * 3 / 4);
    search->stride = (size_t)count / 2 / MOST_TYPICAL + 1;
    if (query->slower_than_ns)
        search->slow_above_ns = query->slower_than_ns;
    else
        search->slow_above_ns = query->slowest ? 0 : durations_quantile(durations, 0.99);
    // With --slowest N, the Nth slowest sets the bound. Of those that tie with it, only enough to make N are
    // taken.
    int64_t fastest_ns = query->slowest ? durations_at(durations, count - MIN(query->slowest, count)) : -1;
    if (fastest_ns > search->slow_above_ns) {
        search->slow_above_ns = fastest_ns;
        search->ties = query->slowest;
        vec_each (duration, &durations->distinct)
            search->ties -= duration->ns > fastest_ns ? duration->count : 0;
    }
}

// A scan may pass like instances as one, with a count. This asks for the candidates one by one.
static bool needs_each(void *search, const struct range_event *instance)
{
    return is_candidate(search, instance);
}

static void pick_instance(void *context, const struct range_event *instance, int64_t count)
{
    (void)count;
    struct search *search = context;
    int64_t duration_ns = instance->duration_ns;
    if (!is_candidate(search, instance))
        return;
    if (duration_ns > search->slow_above_ns || (duration_ns == search->slow_above_ns && search->ties-- > 0))
        vec_push(&search->sets->of[INSTANCES_SLOW].instances, *instance);
    else if (duration_ns >= search->typical_from_ns && duration_ns <= search->typical_to_ns &&
             search->typical_seen++ % search->stride == 0)
        vec_push(&search->sets->of[INSTANCES_TYPICAL].instances, *instance);
}

static int compare_edges(const void *left, const void *right)
{
    const struct instance_edge *a = left, *b = right;
    return a->owner != b->owner ? COMPARE(a->owner, b->owner) : COMPARE(a->time_ns, b->time_ns);
}

// Sorts the set, and computes its mean and its edges. `excluded` is the time that does not count for the
// mean.
static void index_set(struct instance_set *set, const span_set *excluded)
{
    __int128 sum_ns = 0;
    vec_sort(&set->instances, instance_compare_durations);
    vec_each (instance, &set->instances) {
        int64_t end_ns = instance->time_ns + instance->duration_ns;
        sum_ns += instance->duration_ns - spans_overlap_ns(excluded, instance->time_ns, end_ns);
        const int64_t owners[] = {0, range_owner(instance->thread, instance->task),
                                  owner_of_all_tasks(instance->thread)};
        size_t owner_count = instance->task ? COUNT_OF(owners) : COUNT_OF(owners) - 1;
        for (size_t i = 0; i < owner_count; i++) {
            vec_push(&set->starts, {owners[i], instance->time_ns});
            vec_push(&set->ends, {owners[i], end_ns});
        }
    }
    set->mean_ns = (int64_t)(sum_ns / MAX(set->instances.count, 1));
    vec_sort(&set->starts, compare_edges);
    vec_sort(&set->ends, compare_edges);
}

bool instance_sets_find(struct selection *selection, struct instance_sets *out, struct error *err)
{
    const struct result *result = selection->result;
    SCOPED(drop_memory) bool *chosen = alloc_zeroed(result->ranges.count, sizeof *chosen);
    struct search search = {.selection = selection, .sets = out, .chosen = chosen};
    struct like_ranges_visitor measurer = {.visit = add_durations, .context = &search, .chosen = chosen};
    struct like_ranges_visitor picker = {
        .visit = pick_instance, .needs_each = needs_each, .context = &search, .chosen = chosen};
    bool found = choose_ranges(&search, err) && selection_scan_like_ranges(selection, measurer, err);
    if (found && search.durations.count) {
        set_bounds(&search);
        found = selection_scan_like_ranges(selection, picker, err);
    }
    if (found && !search.durations.count)
        found = error_set(
            err, "no instance of that range both finished and is kept by the filters; marks do not count");
    durations_fini(&search.durations);
    SCOPED(drop_vec) span_set excluded = {0};
    spans_add(&excluded, 0, 0, selection->from_ns, 0);
    spans_add(&excluded, 0, selection->to_ns, INT64_MAX, 0);
    vec_each (pause, &result->pauses)
        spans_add(&excluded, 0, pause->start_ns, MAX(pause->end_ns, pause->start_ns), 0);
    spans_merge(&excluded);
    for (int kind = 0; kind < INSTANCE_SET_COUNT; kind++)
        index_set(&out->of[kind], &excluded);
    if (out->of[INSTANCES_SLOW].instances.count)
        out->name = result->ranges.at[result_range_of(result, out->of[INSTANCES_SLOW].instances.at)].name;
    return found;
}

void instance_sets_fini(struct instance_sets *sets)
{
    for (struct instance_set *set = sets->of; set < sets->of + INSTANCE_SET_COUNT; set++) {
        vec_fini(&set->instances);
        vec_fini(&set->starts);
        vec_fini(&set->ends);
    }
}

// Counts the edges that sort no later than this time of `steady`'s owner. Also narrows `steady` to the edges
// on either side of the time.
static int64_t count_up_to(const struct instance_edge *edges, size_t count, int64_t time_ns,
                           struct steady_span *steady)
{
    struct instance_edge last = {steady->owner, time_ns};
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_edges(&edges[middle], &last) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low && edges[low - 1].owner == steady->owner)
        steady->from_ns = MAX(steady->from_ns, edges[low - 1].time_ns);
    if (low < count && edges[low].owner == steady->owner)
        steady->to_ns = MIN(steady->to_ns, edges[low].time_ns);
    return (int64_t)low;
}

int64_t instance_set_count_open(struct instance_set *set, owner_id owner, int64_t time_ns)
{
    struct steady_span *steady = &set->last_spans[owner != 0];
    if (steady->owner == owner && steady->from_ns <= time_ns && time_ns < steady->to_ns)
        return steady->open;
    *steady = (struct steady_span){owner, INT64_MIN, INT64_MAX, 0};
    steady->open = count_up_to(set->starts.at, set->starts.count, time_ns, steady);
    steady->open -= count_up_to(set->ends.at, set->ends.count, time_ns, steady);
    return steady->open;
}
