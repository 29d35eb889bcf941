#include "analysis/engine/costs.h"

#include "analysis/engine/filter.h"
#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "analysis/measures/utilization.h"
#include "common/base/numbers.h"
#include "common/base/text.h"

#define METRICS_FROM(first, last) ((2U << (last)) - (1U << (first)))

struct gathering {
    struct costs *costs;
    struct interner keys;
    span_set poor; // when at most half of the CPUs were busy
    struct recursion recursion;
};

static void gathering_fini(struct gathering *gathering)
{
    interner_fini(&gathering->keys);
    vec_fini(&gathering->poor);
    recursion_fini(&gathering->recursion);
}

static struct cost *find(struct gathering *gathering, struct cost_key key)
{
    struct cost_entry *entry =
        vec_slot(&gathering->costs->entries, intern(&gathering->keys, &key, sizeof key, NULL) - 1);
    entry->key = key;
    return &entry->cost;
}

static struct cost_key key_of(const struct result *result, const struct event *event)
{
    return (struct cost_key){.thread = (uint32_t)event->thread,
                             .stack = (uint32_t)event->stack,
                             .path = result->contexts.at[event->context].path};
}

// An event that reaches over several bins is shared among them by time.
static void add_cpu(struct gathering *gathering, const struct event *event)
{
    const struct costs *costs = gathering->costs;
    struct cost_key key = key_of(costs->selection->result, event);
    enum cost_metric kind = selection_kind_of_cpu(costs->selection, event);
    int64_t width_ns = costs->bins.width_ns ? costs->bins.width_ns : INT64_MAX / 2;
    int64_t start_ns = event->time_ns - costs->selection->totals.from_ns;
    int64_t given_ns = 0;
    for (key.bin = (uint32_t)(MAX(start_ns, 0) / width_ns); given_ns < event->value; key.bin++) {
        int64_t until_end_ns = (key.bin + 1) * width_ns - start_ns;
        int64_t due_ns = until_end_ns < event->duration_ns
                             ? part_of(event->value, until_end_ns, event->duration_ns)
                             : event->value;
        struct cost *cost = find(gathering, key);
        cost->of[COST_CPU] += due_ns - given_ns;
        cost->of[kind] += due_ns - given_ns;
        given_ns = due_ns;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    struct gathering *gathering = context;
    if (kind != EVENT_WAIT) {
        add_cpu(gathering, event);
        return;
    }
    const struct wait_event *wait = (const struct wait_event *)event;
    struct cost_key key = key_of(gathering->costs->selection->result, event);
    key.object = (uint32_t)wait->object;
    struct cost *cost = find(gathering, key);
    cost->of[COST_WAIT] += event->value;
    cost->of[COST_WAIT_COUNT] += wait->count;
    int64_t poor_ns = spans_overlap_ns(&gathering->poor, event->time_ns, event->time_ns + event->duration_ns);
    cost->of[COST_POOR_WAIT] += part_of(event->value, poor_ns, MAX(event->duration_ns, 1));
}

static void add_blocks(void *context, const struct event *birth, const struct heap_sums *sums)
{
    struct gathering *gathering = context;
    const struct result *result = gathering->costs->selection->result;
    struct cost *cost = find(gathering, key_of(result, birth));
    // What was discarded must not hide a leak.
    cost->of[COST_DELTA] += result->kept_from_ns ? sums->left.bytes : sums->allocated.bytes - sums->freed;
    cost->of[COST_ALLOCATED] += sums->allocated.bytes;
    cost->of[COST_FREED] += sums->freed;
    cost->of[COST_ALLOCATIONS] += sums->count;
}

static struct cost *cost_of_range(struct gathering *gathering, const struct range_event *range)
{
    const struct result *result = gathering->costs->selection->result;
    return find(gathering, (struct cost_key){.thread = (uint32_t)range->thread,
                                             .range = result_range_of(result, range)});
}

static int64_t time_in_span_ns(const struct selection *selection, const struct range_event *range)
{
    return MIN(range->time_ns + range->duration_ns, selection->to_ns) -
           MAX(range->time_ns, selection->from_ns);
}

static void add_range(void *context, const struct range_event *range)
{
    struct gathering *gathering = context;
    if (range->style == RANGE_MARK)
        return;
    recursion_note(&gathering->recursion, range);
    struct cost *cost = cost_of_range(gathering, range);
    cost->of[COST_RANGE_TIME] += time_in_span_ns(gathering->costs->selection, range);
    cost->of[COST_RANGE_COUNT]++;
}

static uint32_t name_of_range(void *context, const struct range_event *range)
{
    const struct gathering *gathering = context;
    return result_range_of(gathering->costs->selection->result, range);
}

static void take_off_inner_range(void *context, uint32_t name, const struct range_event *range)
{
    (void)name;
    struct gathering *gathering = context;
    cost_of_range(gathering, range)->of[COST_RANGE_TIME] -=
        time_in_span_ns(gathering->costs->selection, range);
}

static bool scan_ranges(struct gathering *gathering, struct error *err)
{
    struct recursion_search search = {name_of_range, take_off_inner_range, gathering};
    recursion_init(&gathering->recursion, gathering->costs->selection);
    return selection_scan_ranges(gathering->costs->selection, add_range, gathering, err) &&
           recursion_find(&gathering->recursion, search, err);
}

static bool scan(struct gathering *gathering, struct error *err)
{
    struct selection *selection = gathering->costs->selection;
    SCOPED(utilization_fini) struct utilization use = {0};
    if (selection->result->has_waits) {
        if (!utilization_of_all(selection, &use, err))
            return false;
        double half_of_cpus = 0.55 * (double)use.cpus; // with a margin for the noise of sampling
        utilization_find_below(&use, half_of_cpus, &gathering->poor);
    }
    return selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, gathering, err) &&
           (!selection->result->memory_interval || heap_scan(selection, add_blocks, gathering, err)) &&
           (!gathering->costs->has_ranges || scan_ranges(gathering, err));
}

static bool filter_matches(const struct cost_filter *filter, struct result *result, struct cost_key key,
                           const struct result_frame *frame)
{
    do {
        if (text_matches(filter->pattern, filter->text_of(filter->key_id, result, &key, frame)))
            return true;
        key.path = result->paths.at[key.path].parent;
    } while (filter->subject == FILTER_OF_RANGE && key.path);
    return false;
}

bool cost_filters_keep(const cost_filter_vec *filters, struct result *result, const struct cost_key *key,
                       const struct result_frame *frame)
{
    struct verdict verdict = {0};
    vec_each (filter, filters)
        if (!key->range || filter->subject != FILTER_OF_FRAME)
            verdict_add(&verdict, filter->key_id, filter->negated,
                        filter_matches(filter, result, *key, frame));
    return verdict_keeps(&verdict);
}

static unsigned recorded_metrics(const struct result *result)
{
    bool is_of_memory = result->memory_interval && !result->has_waits;
    return (is_of_memory ? 0 : METRICS_FROM(COST_CPU, COST_OVERHEAD)) |
           (result->has_waits ? METRICS_FROM(COST_WAIT, COST_WAIT_COUNT) : 0) |
           (result->memory_interval ? METRICS_FROM(COST_DELTA, COST_ALLOCATIONS) : 0);
}

bool costs_gather(struct costs *costs, const cost_filter_vec *filters, struct error *err)
{
    struct result *result = costs->selection->result;
    SCOPED(gathering_fini) struct gathering gathering = {.costs = costs};
    costs->metrics = recorded_metrics(result);
    if (!scan(&gathering, err))
        return false;
    size_t kept = 0;
    vec_each (entry, &costs->entries)
        if (!filters->count || cost_filters_keep(filters, result, &entry->key, costs_leaf(costs, entry)))
            costs->entries.at[kept++] = *entry;
    costs->entries.count = kept;
    vec_each (entry, &costs->entries) {
        int64_t *of = entry->cost.of;
        of[COST_ALLOCATIONS] = heap_sums_allocations(&(struct heap_sums){.count = of[COST_ALLOCATIONS]});
        of[COST_SPIN_AND_OVERHEAD] = of[COST_SPIN] + of[COST_OVERHEAD];
        entry->bucket = (struct bucket){.stack = entry->key.stack, .cost = &entry->cost};
        cost_add(&costs->whole, &entry->cost);
    }
    return true;
}

const frame_vec *costs_frames(struct costs *costs, const struct cost_entry *entry)
{
    const struct selection *selection = costs->selection;
    frames_expand(&selection->expander, entry->key.stack, selection->query->frames, &costs->frames);
    costs->frames.count = frames_before_wait(&selection->expander, &costs->frames);
    const char *leaf = frame_function(selection->result, &costs->frames.at[costs->frames.count - 1])->name;
    bool names_kind_of_cpu = strcmp(leaf, MARKER_SPIN) == 0 || strcmp(leaf, MARKER_MPI_WAIT) == 0 ||
                             strcmp(leaf, MARKER_OVERHEAD) == 0;
    if (names_kind_of_cpu && costs->frames.count > 1)
        costs->frames.count--;
    return &costs->frames;
}

const struct result_frame *costs_leaf(struct costs *costs, const struct cost_entry *entry)
{
    const frame_vec *frames = costs_frames(costs, entry);
    return &frames->at[frames->count - 1];
}

void costs_fini(struct costs *costs)
{
    vec_fini(&costs->entries);
    vec_fini(&costs->frames);
}
