#include "analysis/measures/range_stats.h"

#include <math.h>

#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "common/base/clock.h"
#include "common/base/hash.h"

// An instance stands out if it is among enough others, takes several times the median, and matters.
enum { FEWEST_TO_COMPARE = 5, TIMES_THE_MEDIAN = 3, PARTS_OF_THE_RUN = 100 };
#define LEAST_EXCESS_NS (10 * MILLISECOND)

enum { RECENT_PLACES = 256 };

struct recent_place {
    int64_t label, thread;
    uint32_t place;
};

struct summing {
    struct selection *selection;
    range_stat_vec *stats;
    struct idmap places;
    struct recent_place recent[RECENT_PLACES];
    bool by_instance; // a group depends on more than the thread
    span_set instances;
    struct recursion recursion;
    uint64_t events;
};

static uint64_t key_of(range_id range, group_id group)
{
    return (uint64_t)group << 32 | range;
}

static int64_t instance_key(range_id range, owner_id owner)
{
    return (int64_t)hash_word(hash_word(0, range), (uint64_t)owner);
}

static int64_t add_saturating(int64_t sum, int64_t more, int64_t times)
{
    return __builtin_mul_overflow(more, times, &more) || __builtin_add_overflow(sum, more, &sum) ? INT64_MAX
                                                                                                 : sum;
}

static bool needs_each(void *context, const struct range_event *instance)
{
    (void)instance;
    return ((const struct summing *)context)->by_instance;
}

static uint32_t place_of_range(void *context, const struct range_event *instance)
{
    struct summing *summing = context;
    uint32_t range = result_range_of(summing->selection->result, instance),
             group = groups_of_range(&summing->selection->groups, instance);
    uint32_t place = idmap_get(&summing->places, key_of(range, group));
    if (!place) {
        vec_push(summing->stats, {.range = range, .group = group, .min_ns = INT64_MAX});
        place = (uint32_t)summing->stats->count;
        idmap_put(&summing->places, key_of(range, group), place);
    }
    return place;
}

static void add_ranges(void *context, const struct range_event *instance, int64_t count)
{
    struct summing *summing = context;
    if (instance->style == RANGE_MARK)
        return;
    struct recent_place *recent =
        &summing->recent[(uint64_t)(instance->label + 31 * instance->thread) % RECENT_PLACES];
    if (summing->by_instance || !recent->place || recent->label != instance->label ||
        recent->thread != instance->thread)
        *recent = (struct recent_place){instance->label, instance->thread, place_of_range(summing, instance)};
    uint32_t place = recent->place;
    struct range_stat *stat = &summing->stats->at[place - 1];
    stat->count += count;
    stat->unfinished += instance->unfinished ? count : 0;
    recursion_note(&summing->recursion, instance);
    stat->total_ns = stat->sum_ns = add_saturating(stat->sum_ns, instance->duration_ns, count);
    stat->self_ns = add_saturating(stat->self_ns, instance->duration_ns - instance->nested_ns, count);
    stat->min_ns = MIN(stat->min_ns, instance->duration_ns);
    stat->max_ns = MAX(stat->max_ns, instance->duration_ns);
    if (!instance->unfinished && instance->duration_ns > stat->slowest.duration_ns)
        stat->slowest = *instance;
    durations_add(&stat->durations, instance->duration_ns, count);
    if (summing->by_instance)
        spans_add(&summing->instances,
                  instance_key(stat->range, range_owner(instance->thread, instance->task)), instance->time_ns,
                  instance->time_ns + instance->duration_ns, place);
}

static void take_off_inner(void *context, uint32_t place, const struct range_event *instance)
{
    struct range_stat *stat = &((struct summing *)context)->stats->at[place - 1];
    stat->total_ns = MAX(stat->total_ns - instance->duration_ns, 0);
}

// A pool thread's sample counts for the thread that it works for.
static uint32_t place_of(struct summing *summing, const struct result_context *context,
                         const struct event *event)
{
    struct groups *groups = &summing->selection->groups;
    if (summing->by_instance) {
        const struct span *instance =
            spans_find(&summing->instances, instance_key(context->range, context->owner),
                       event_moment_ns(event), event_moment_ns(event));
        return instance ? instance->value : 0;
    }
    int64_t thread = context->owner & 1 ? event->thread : context->owner / 2;
    return (uint64_t)thread < groups->representatives.count && groups_have_thread(groups, thread)
               ? idmap_get(&summing->places, key_of(context->range, groups_of_thread(groups, thread)))
               : 0;
}

// Without `sums` it is a time.
static void add_to_ranges(struct summing *summing, const struct event *event, enum event_kind kind,
                          const struct heap_sums *sums)
{
    const struct result_context *contexts = summing->selection->result->contexts.at;
    summing->events++;
    for (context_id id = (context_id)event->context; id; id = contexts[id].parent) {
        uint32_t place = place_of(summing, &contexts[id], event);
        struct range_stat *stat = place ? &summing->stats->at[place - 1] : NULL;
        if (!stat || stat->last_counted == summing->events)
            continue;
        stat->last_counted = summing->events;
        if (sums)
            heap_sums_add(&stat->heap, sums);
        else
            *(kind == EVENT_WAIT ? &stat->wait_ns : &stat->cpu_ns) += event->value;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    add_to_ranges(context, event, kind, NULL);
}

static void add_blocks(void *context, const struct event *birth, const struct heap_sums *sums)
{
    add_to_ranges(context, birth, EVENT_HEAP, sums);
}

static void finish(struct range_stat *stat)
{
    double mean_ns = (double)stat->sum_ns / (double)stat->count, squares = 0;
    vec_each (duration, &stat->durations.distinct)
        squares +=
            (double)duration->count * ((double)duration->ns - mean_ns) * ((double)duration->ns - mean_ns);
    stat->stddev_ns = stat->count > 1 ? llround(sqrt(squares / (double)(stat->count - 1))) : 0;
    stat->median_ns = durations_quantile(&stat->durations, 0.5);
    stat->p99_ns = durations_quantile(&stat->durations, 0.99);
    durations_fini(&stat->durations);
}

static int compare_stats(const void *left, const void *right)
{
    const struct range_stat *a = left, *b = right;
    return a->total_ns != b->total_ns ? COMPARE(b->total_ns, a->total_ns)
                                      : COMPARE(key_of(a->range, a->group), key_of(b->range, b->group));
}

bool range_stats(struct selection *selection, range_stat_vec *out, struct error *err)
{
    struct summing summing = {.selection = selection,
                              .stats = out,
                              .by_instance =
                                  selection->query->group_by & (1U << KEY_DURING | 1U << KEY_PAYLOAD)};
    recursion_init(&summing.recursion, selection);
    bool scanned = selection_scan_like_ranges(
        selection, (struct like_ranges_visitor){add_ranges, needs_each, &summing, NULL}, err);
    scanned =
        scanned && recursion_find(&summing.recursion,
                                  (struct recursion_search){place_of_range, take_off_inner, &summing}, err);
    spans_seal(&summing.instances);
    scanned = scanned && (!out->count ||
                          (selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &summing, err) &&
                           heap_scan(selection, add_blocks, &summing, err)));
    vec_each (stat, out)
        finish(stat);
    vec_sort(out, compare_stats);
    idmap_fini(&summing.places);
    vec_fini(&summing.instances);
    recursion_fini(&summing.recursion);
    return scanned;
}

// Of a range and one inside it that share the excess, the outer one is the user's unit of work.
const struct range_stat *range_stats_most_uneven(const range_stat_vec *stats, const struct totals *totals)
{
    const struct range_stat *most = NULL;
    int64_t least_ns = MAX(LEAST_EXCESS_NS, (totals->to_ns - totals->from_ns) / PARTS_OF_THE_RUN);
    vec_each (stat, stats) {
        int64_t excess_ns = stat->slowest.duration_ns - stat->median_ns;
        if (stat->count >= FEWEST_TO_COMPARE &&
            stat->slowest.duration_ns / TIMES_THE_MEDIAN >= stat->median_ns && excess_ns >= least_ns) {
            most = stat;
            least_ns = excess_ns + excess_ns / 4;
        }
    }
    return most;
}
