#include "analysis/engine/bucket_costs.h"

#include "analysis/engine/filter.h"
#include "analysis/measures/recursion.h"
#include "analysis/measures/utilization.h"

bool bucket_costs_init(struct bucket_costs *costs, struct selection *selection, struct error *err)
{
    costs->selection = selection;
    if (selection->query->bin_count)
        costs->bins = bins_for(selection);
    if (!selection->result->has_waits)
        return true;
    SCOPED(utilization_fini) struct utilization use = {0};
    if (!utilization_of_all(selection, &use, err))
        return false;
    double half_of_cpus = 0.55 * (double)use.cpus; // with a margin for the noise of sampling
    utilization_find_below(&use, half_of_cpus, &costs->poor_times);
    return true;
}

// Adds the bucket if it is new. Valid until the next call.
static struct cost *find_cost(struct bucket_costs *costs, stack_id stack, struct cost_key key)
{
    struct selection *selection = costs->selection;
    struct {
        stack_id stack;
        struct cost_key key;
    } whole_key = {stack, key};
    bool is_new;
    uint32_t id = intern(&costs->keys, &whole_key, sizeof whole_key, &is_new);
    if (is_new) {
        vec_push(&selection->buckets, {.stack = stack});
        vec_push(&selection->costs, {.key = key});
    }
    return &selection->costs.at[id - 1].cost;
}

static struct cost_key key_of(const struct bucket_costs *costs, const struct event *event)
{
    return (struct cost_key){.thread = (thread_id)event->thread,
                             .path = costs->selection->result->contexts.at[event->context].path};
}

static enum cost_metric kind_of_cpu(unsigned traits)
{
    if (traits & STACK_SPINS)
        return COST_SPIN;
    return traits & STACK_IS_OVERHEAD ? COST_OVERHEAD : COST_EFFECTIVE;
}

// An event that reaches over several bins is shared among them by time.
static void add_cpu(struct bucket_costs *costs, const struct event *event, unsigned traits)
{
    const struct bins *bins = &costs->bins;
    struct cost_key key = key_of(costs, event);
    if (bins->count)
        key.bin = (uint32_t)(MAX(event->time_ns - bins->from_ns, 0) / bins->width_ns);
    for (int64_t given_ns = 0; given_ns < event->value; key.bin++) {
        int64_t due_ns = bins->count ? bins_value_until_end(bins, key.bin, event) : event->value;
        struct cost *cost = find_cost(costs, (stack_id)event->stack, key);
        cost->of[COST_CPU] += due_ns - given_ns;
        cost->of[kind_of_cpu(traits)] += due_ns - given_ns;
        given_ns = due_ns;
    }
}

static void add_wait(struct bucket_costs *costs, const struct wait_event *wait)
{
    const struct event *event = &wait->event;
    struct cost_key key = key_of(costs, event);
    key.object = (object_id)wait->object;
    int64_t poor_ns =
        spans_overlap_ns(&costs->poor_times, event->time_ns, event->time_ns + event->duration_ns);
    struct cost *cost = find_cost(costs, (stack_id)event->stack, key);
    cost->of[COST_WAIT] += event->value;
    cost->of[COST_WAIT_COUNT] += wait->count;
    cost->of[COST_POOR_WAIT] += part_of(event->value, poor_ns, MAX(event->duration_ns, 1));
}

void bucket_costs_add_time(struct bucket_costs *costs, const struct event *event, enum event_kind kind,
                           unsigned traits)
{
    if (kind == EVENT_WAIT)
        add_wait(costs, (const struct wait_event *)event);
    else
        add_cpu(costs, event, traits);
}

void bucket_costs_add_blocks(struct bucket_costs *costs, const struct event *allocation,
                             const struct heap_sums *sums)
{
    // --keep-last discards the start of a recording. Frees of blocks whose allocations went with it could
    // hide a leak, so then only the bytes that were never freed count.
    bool lacks_start = costs->selection->result->kept_from_ns;
    struct cost *cost = find_cost(costs, (stack_id)allocation->stack, key_of(costs, allocation));
    cost->of[COST_DELTA] += lacks_start ? sums->unfreed.bytes : sums->allocated.bytes - sums->freed;
    cost->of[COST_ALLOCATED] += sums->allocated.bytes;
    cost->of[COST_FREED] += sums->freed;
    cost->of[COST_ALLOCATIONS] += sums->count; // in fractions of a block, until bucket_costs_finish
}

struct range_summing {
    struct bucket_costs *costs;
    struct recursion recursion;
};

static uint32_t range_of(void *context, const struct range_event *instance)
{
    const struct range_summing *summing = context;
    return result_range_of(summing->costs->selection->result, instance);
}

static struct cost *find_range_cost(struct range_summing *summing, const struct range_event *instance)
{
    struct cost_key key = {.thread = (thread_id)instance->thread, .range = range_of(summing, instance)};
    return find_cost(summing->costs, 0, key);
}

static int64_t time_in_span_ns(const struct range_summing *summing, const struct range_event *instance)
{
    const struct selection *selection = summing->costs->selection;
    return MIN(instance->time_ns + instance->duration_ns, selection->to_ns) -
           MAX(instance->time_ns, selection->from_ns);
}

static void add_range(void *context, const struct range_event *instance)
{
    struct range_summing *summing = context;
    if (instance->style == RANGE_MARK)
        return;
    recursion_note(&summing->recursion, instance);
    struct cost *cost = find_range_cost(summing, instance);
    cost->of[COST_RANGE_TIME] += time_in_span_ns(summing, instance);
    cost->of[COST_RANGE_COUNT]++;
}

static void take_off_inner_range(void *context, uint32_t range, const struct range_event *instance)
{
    (void)range;
    find_range_cost(context, instance)->of[COST_RANGE_TIME] -= time_in_span_ns(context, instance);
}

// The time of a range that lies inside another of the same name counts once.
static bool add_ranges(struct bucket_costs *costs, struct error *err)
{
    struct range_summing summing = {.costs = costs};
    struct recursion_search search = {range_of, take_off_inner_range, &summing};
    recursion_init(&summing.recursion, costs->selection);
    bool scanned = selection_scan_ranges(costs->selection, add_range, &summing, err) &&
                   recursion_find(&summing.recursion, search, err);
    recursion_fini(&summing.recursion);
    return scanned;
}

static bool passes_filters(struct selection *selection, const struct bucket *bucket)
{
    const custom_filter_vec *filters = &selection->query->custom_filters;
    return !filters->count || filter_keeps_custom(filters, selection->result, &bucket->all_metrics->key,
                                                  selection_leaf(selection, bucket->stack));
}

bool bucket_costs_finish(struct bucket_costs *costs, struct error *err)
{
    struct selection *selection = costs->selection;
    if (selection->query->with_range_time && !add_ranges(costs, err))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < selection->buckets.count; i++) {
        struct cost *cost = &selection->costs.at[i].cost;
        struct heap_sums blocks = {.count = cost->of[COST_ALLOCATIONS]};
        cost->of[COST_ALLOCATIONS] = heap_sums_allocations(&blocks);
        cost->of[COST_SPIN_AND_OVERHEAD] = cost->of[COST_SPIN] + cost->of[COST_OVERHEAD];
        struct bucket bucket = selection->buckets.at[i];
        bucket.all_metrics = &selection->costs.at[i];
        if (passes_filters(selection, &bucket)) {
            selection->buckets.at[kept++] = bucket;
            cost_add(&selection->totals.cost, cost);
        }
    }
    selection->buckets.count = kept;
    return true;
}

void bucket_costs_fini(struct bucket_costs *costs)
{
    interner_fini(&costs->keys);
    vec_fini(&costs->poor_times);
}
