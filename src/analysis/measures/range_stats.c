#include "analysis/measures/range_stats.h"

#include <math.h>

#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "common/base/clock.h"
#include "common/base/hash.h"

// An instance stands out if it is among enough others, takes several times the median, and exceeds the median
// by LEAST_EXCESS_NS and by 1/PARTS_OF_THE_RUN of the run.
enum { FEWEST_TO_COMPARE = 5, TIMES_THE_MEDIAN = 3, PARTS_OF_THE_RUN = 100 };
#define LEAST_EXCESS_NS (10 * MILLISECOND)

enum { RECENT_POSITIONS = 256 };

// A cache of which statistics the ranges of a label (a name with its category and colour) and a thread belong
// to.
struct recent_position {
    wide_label_id label;
    wide_thread_id thread;
    uint32_t position;
};

struct state {
    struct selection *selection;
    range_stat_vec *stats;
    struct idmap positions; // by range and group: the position in `stats`, from 1
    struct recent_position recent[RECENT_POSITIONS];
    bool by_instance;   // the group depends on more than the thread, so each instance must be looked at
    span_set instances; // only then: when each instance was open, and its position in `stats`
    struct recursion recursion;
    uint64_t events; // how many have been added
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
    int64_t product, total;
    if (__builtin_mul_overflow(more, times, &product) || __builtin_add_overflow(sum, product, &total))
        return INT64_MAX;
    return total;
}

static bool needs_each(void *context, const struct range_event *instance)
{
    (void)instance;
    return ((const struct state *)context)->by_instance;
}

static uint32_t position_of_range(void *context, const struct range_event *instance)
{
    struct state *state = context;
    range_id range = result_range_of(state->selection->result, instance);
    group_id group = groups_of_range(&state->selection->groups, instance);
    uint32_t position = idmap_get(&state->positions, key_of(range, group));
    if (!position) {
        vec_push(state->stats, {.range = range, .group = group, .min_ns = INT64_MAX});
        position = (uint32_t)state->stats->count;
        idmap_put(&state->positions, key_of(range, group), position);
    }
    return position;
}

static void add_ranges(void *context, const struct range_event *instance, int64_t count)
{
    struct state *state = context;
    if (instance->style == RANGE_MARK)
        return;
    struct recent_position *recent =
        &state->recent[(uint64_t)(instance->label + 31 * instance->thread) % RECENT_POSITIONS];
    if (state->by_instance || !recent->position || recent->label != instance->label ||
        recent->thread != instance->thread)
        *recent =
            (struct recent_position){instance->label, instance->thread, position_of_range(state, instance)};
    uint32_t position = recent->position;
    struct range_stat *stat = &state->stats->at[position - 1];
    stat->count += count;
    stat->unfinished += instance->unfinished ? count : 0;
    recursion_note(&state->recursion, instance);
    stat->sum_ns = add_saturating(stat->sum_ns, instance->duration_ns, count);
    stat->total_ns = stat->sum_ns;
    stat->self_ns = add_saturating(stat->self_ns, instance->duration_ns - instance->nested_ns, count);
    stat->min_ns = MIN(stat->min_ns, instance->duration_ns);
    stat->max_ns = MAX(stat->max_ns, instance->duration_ns);
    if (!instance->unfinished && instance->duration_ns > stat->slowest.duration_ns)
        stat->slowest = *instance;
    durations_add(&stat->durations, instance->duration_ns, count);
    if (state->by_instance)
        spans_add(&state->instances, instance_key(stat->range, range_owner(instance->thread, instance->task)),
                  instance->time_ns, instance->time_ns + instance->duration_ns, position);
}

static void subtract_nested(void *context, uint32_t position, const struct range_event *instance)
{
    struct range_stat *stat = &((struct state *)context)->stats->at[position - 1];
    stat->total_ns = MAX(stat->total_ns - instance->duration_ns, 0);
}

// The position of the statistics that an event counts for in one of the ranges around it, which `context`
// names, or 0. A range's owner is its thread or its asyncio task. The sample of a thread pool's worker counts
// for the thread that it works for, which owns the range.
static uint32_t position_of(struct state *state, const struct result_context *context,
                            const struct event *event)
{
    struct groups *groups = &state->selection->groups;
    if (state->by_instance) {
        const struct span *instance =
            spans_find(&state->instances, instance_key(context->range, context->owner),
                       event_moment_ns(event), event_moment_ns(event));
        return instance ? instance->value : 0;
    }
    wide_thread_id thread =
        owner_is_task(context->owner) ? event->thread : owner_thread_or_task(context->owner);
    if ((uint64_t)thread >= groups->representatives.count || !groups_have_thread(groups, thread))
        return 0;
    return idmap_get(&state->positions, key_of(context->range, groups_of_thread(groups, thread)));
}

// Adds an event to each range that holds it. `sums` is NULL for CPU time and waits.
static void add_to_ranges(struct state *state, const struct event *event, enum event_kind kind,
                          const struct heap_sums *sums)
{
    const struct result_context *contexts = state->selection->result->contexts.at;
    state->events++;
    for (context_id id = (context_id)event->context; id; id = contexts[id].parent) {
        uint32_t position = position_of(state, &contexts[id], event);
        struct range_stat *stat = position ? &state->stats->at[position - 1] : NULL;
        if (!stat || stat->last_counted == state->events)
            continue;
        stat->last_counted = state->events;
        if (sums)
            heap_sums_add(&stat->heap, sums);
        else if (kind == EVENT_WAIT)
            stat->wait_ns += event->value;
        else
            stat->cpu_ns += event->value;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    add_to_ranges(context, event, kind, NULL);
}

static void add_blocks(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    add_to_ranges(context, allocation, EVENT_HEAP, sums);
}

static void finish(struct range_stat *stat)
{
    double mean_ns = (double)stat->sum_ns / (double)stat->count, squares = 0;
    vec_each (duration, &stat->durations.distinct) {
        double deviation = (double)duration->ns - mean_ns;
        squares += (double)duration->count * deviation * deviation;
    }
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
    struct state state = {.selection = selection,
                          .stats = out,
                          .by_instance = selection->query->group_by & (1U << KEY_DURING | 1U << KEY_PAYLOAD)};
    recursion_init(&state.recursion, selection);
    struct like_ranges_visitor visitor = {.visit = add_ranges, .needs_each = needs_each, .context = &state};
    struct recursion_search nested = {position_of_range, subtract_nested, &state};
    bool scanned =
        selection_scan_like_ranges(selection, visitor, err) && recursion_find(&state.recursion, nested, err);
    spans_seal(&state.instances);
    if (scanned && out->count)
        scanned = selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, &state, err) &&
                  heap_scan(selection, add_blocks, &state, err);
    vec_each (stat, out)
        finish(stat);
    vec_sort(out, compare_stats);
    idmap_fini(&state.positions);
    vec_fini(&state.instances);
    recursion_fini(&state.recursion);
    return scanned;
}

// If a range and one inside it are slow by about as much, the outer one is the user's unit of work. It comes
// first in `stats`, so a later range must be slower by a quarter more to replace it.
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
