#include "analysis/measures/cohorts.h"

#include "analysis/measures/range_stats.h"
#include "common/base/alloc.h"
#include "common/base/text.h"

enum { MOST_TYPICAL = 200000 };

struct search {
    struct selection *selection;
    struct cohorts *cohorts;
    bool *chosen; // by range
    struct durations durations;
    int64_t slow_above_ns, typical_from_ns, typical_to_ns;
    int64_t ties; // how many more that take exactly `slow_above_ns` count as slow
    size_t stride, typical_seen;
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
    int64_t count = search->cohorts->count = durations->count;
    search->cohorts->median_ns = durations_quantile(durations, 0.5);
    search->typical_from_ns = durations_at(durations, count / 4);
    search->typical_to_ns = durations_at(durations, (count - 1) * 3 / 4);
    search->stride = (size_t)count / 2 / MOST_TYPICAL + 1;
    search->slow_above_ns = query->slower_than_ns ? query->slower_than_ns
                            : query->slowest      ? 0
                                                  : durations_quantile(durations, 0.99);
    int64_t fastest_ns = query->slowest ? durations_at(durations, count - MIN(query->slowest, count)) : -1;
    if (fastest_ns > search->slow_above_ns) {
        search->slow_above_ns = fastest_ns;
        search->ties = query->slowest;
        vec_each (duration, &durations->distinct)
            search->ties -= duration->ns > fastest_ns ? duration->count : 0;
    }
}

static bool needs_each(void *search, const struct range_event *instance)
{
    return is_candidate(search, instance);
}

static void sort_instance(void *context, const struct range_event *instance, int64_t count)
{
    (void)count;
    struct search *search = context;
    int64_t duration_ns = instance->duration_ns;
    if (!is_candidate(search, instance))
        return;
    if (duration_ns > search->slow_above_ns || (duration_ns == search->slow_above_ns && search->ties-- > 0))
        vec_push(&search->cohorts->of[COHORT_SLOW].instances, *instance);
    else if (duration_ns >= search->typical_from_ns && duration_ns <= search->typical_to_ns &&
             search->typical_seen++ % search->stride == 0)
        vec_push(&search->cohorts->of[COHORT_TYPICAL].instances, *instance);
}

static int compare_edges(const void *left, const void *right)
{
    const struct cohort_edge *a = left, *b = right;
    return a->owner != b->owner ? COMPARE(a->owner, b->owner) : COMPARE(a->time_ns, b->time_ns);
}

static void index_cohort(struct cohort *cohort, const span_set *unseen)
{
    __int128 sum_ns = 0;
    vec_sort(&cohort->instances, instance_compare_durations);
    vec_each (instance, &cohort->instances) {
        int64_t end_ns = instance->time_ns + instance->duration_ns;
        sum_ns += instance->duration_ns - spans_overlap_ns(unseen, instance->time_ns, end_ns);
        const int64_t owners[] = {0, range_owner(instance->thread, instance->task)}; // 0 stands for all
        for (size_t i = 0; i < COUNT_OF(owners); i++) {
            vec_push(&cohort->starts, {owners[i], instance->time_ns});
            vec_push(&cohort->ends, {owners[i], end_ns});
        }
    }
    cohort->mean_ns = (int64_t)(sum_ns / MAX(cohort->instances.count, 1));
    vec_sort(&cohort->starts, compare_edges);
    vec_sort(&cohort->ends, compare_edges);
}

bool cohorts_find(struct selection *selection, struct cohorts *out, struct error *err)
{
    const struct result *result = selection->result;
    SCOPED(drop_memory) bool *chosen = alloc_zeroed(result->ranges.count, sizeof *chosen);
    struct search search = {.selection = selection, .cohorts = out, .chosen = chosen};
    bool found = choose_ranges(&search, err) &&
                 selection_scan_like_ranges(
                     selection, (struct like_ranges_visitor){add_durations, NULL, &search, chosen}, err);
    if (found && search.durations.count) {
        set_bounds(&search);
        found = selection_scan_like_ranges(
            selection, (struct like_ranges_visitor){sort_instance, needs_each, &search, chosen}, err);
    }
    if (found && !search.durations.count)
        found = error_set(
            err, "no instance of that range both finished and is kept by the filters; marks do not count");
    durations_fini(&search.durations);
    SCOPED(drop_vec) span_set unseen = {0};
    spans_add(&unseen, 0, 0, selection->from_ns, 0);
    spans_add(&unseen, 0, selection->to_ns, INT64_MAX, 0);
    vec_each (pause, &result->pauses)
        spans_add(&unseen, 0, pause->start_ns, MAX(pause->end_ns, pause->start_ns), 0);
    spans_merge(&unseen);
    for (int kind = 0; kind < COHORT_COUNT; kind++)
        index_cohort(&out->of[kind], &unseen);
    if (out->of[COHORT_SLOW].instances.count)
        out->name = result->ranges.at[result_range_of(result, out->of[COHORT_SLOW].instances.at)].name;
    return found;
}

void cohorts_fini(struct cohorts *cohorts)
{
    for (struct cohort *cohort = cohorts->of; cohort < cohorts->of + COHORT_COUNT; cohort++) {
        vec_fini(&cohort->instances);
        vec_fini(&cohort->starts);
        vec_fini(&cohort->ends);
    }
}

// Narrows the lull to the edges on either side.
static int64_t count_up_to(const struct cohort_edge *edges, size_t count, int64_t time_ns,
                           struct cohort_lull *lull)
{
    struct cohort_edge last = {lull->owner, time_ns};
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (compare_edges(&edges[middle], &last) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    if (low && edges[low - 1].owner == lull->owner)
        lull->from_ns = MAX(lull->from_ns, edges[low - 1].time_ns);
    if (low < count && edges[low].owner == lull->owner)
        lull->to_ns = MIN(lull->to_ns, edges[low].time_ns);
    return (int64_t)low;
}

int64_t cohort_count_open(struct cohort *cohort, int64_t owner, int64_t time_ns)
{
    struct cohort_lull *lull = &cohort->last_lulls[owner != 0];
    if (lull->owner == owner && lull->from_ns <= time_ns && time_ns < lull->to_ns)
        return lull->open;
    *lull = (struct cohort_lull){owner, INT64_MIN, INT64_MAX, 0};
    lull->open = count_up_to(cohort->starts.at, cohort->starts.count, time_ns, lull);
    lull->open -= count_up_to(cohort->ends.at, cohort->ends.count, time_ns, lull);
    return lull->open;
}
