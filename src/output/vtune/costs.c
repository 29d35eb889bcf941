#include "output/vtune/costs.h"

#include "analysis/measures/heap.h"
#include "analysis/measures/recursion.h"
#include "analysis/measures/utilization.h"
#include "output/vtune/fields.h"

const struct cost_column cost_columns[COST_METRIC_COUNT] = {
    {"CPU Time", SHEET_SECONDS},
    {"CPU Time:Effective Time", SHEET_SECONDS},
    {"CPU Time:Spin Time", SHEET_SECONDS},
    {"CPU Time:Overhead Time", SHEET_SECONDS},
    {"Wait Time", SHEET_SECONDS},
    {"Wait Count", SHEET_COUNT},
    {"Allocation/Deallocation Delta", SHEET_BYTES},
    {"Allocation Size", SHEET_BYTES},
    {"Deallocation Size", SHEET_BYTES},
    {"Allocations", SHEET_COUNT},
    {"Task Time", SHEET_SECONDS},
    {"Task Count", SHEET_COUNT},
    {"Wait Time with poor CPU Utilization", SHEET_SECONDS},
    {"Spin and Overhead Time", SHEET_SECONDS},
};

#define METRICS_FROM(first, last) ((2U << (last)) - (1U << (first)))

struct gathering {
    struct costs *costs;
    struct interner keys;
    span_set poor;
    struct recursion recursion;
    uint32_t spin, mpi_wait, overhead;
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

static enum cost_metric kind_of_cpu(const struct gathering *gathering, int64_t stack)
{
    const struct result *result = gathering->costs->selection->result;
    const struct result_location *leaf = &result->locations.at[result->stacks.at[stack].location];
    uint32_t function = leaf->frame_count ? result->frames.at[leaf->first_frame].function : 0;
    return function == gathering->spin || function == gathering->mpi_wait ? COST_SPIN
           : function == gathering->overhead                              ? COST_OVERHEAD
                                                                          : COST_EFFECTIVE;
}

static void add_cpu(struct gathering *gathering, const struct event *event)
{
    const struct costs *costs = gathering->costs;
    struct cost_key key = key_of(costs->selection->result, event);
    int64_t width_ns = costs->bin_ns ? costs->bin_ns : INT64_MAX / 2,
            start_ns = event->time_ns - costs->selection->totals.from_ns, given = 0;
    for (key.bin = (uint32_t)(MAX(start_ns, 0) / width_ns); given < event->value; key.bin++) {
        int64_t within_ns = (key.bin + 1) * width_ns - start_ns,
                due = within_ns < event->duration_ns ? part_of(event->value, within_ns, event->duration_ns)
                                                     : event->value;
        struct cost *cost = find(gathering, key);
        cost->of[COST_CPU] += due - given;
        cost->of[kind_of_cpu(gathering, event->stack)] += due - given;
        given = due;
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
    cost->of[COST_POOR_WAIT] += part_of(
        event->value, spans_overlap_ns(&gathering->poor, event->time_ns, event->time_ns + event->duration_ns),
        MAX(event->duration_ns, 1));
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

static struct cost *cost_of_task(struct gathering *gathering, const struct range_event *range)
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

static void add_task(void *context, const struct range_event *range)
{
    struct gathering *gathering = context;
    if (range->style == RANGE_MARK)
        return;
    recursion_note(&gathering->recursion, range);
    struct cost *cost = cost_of_task(gathering, range);
    cost->of[COST_TASK_TIME] += time_in_span_ns(gathering->costs->selection, range);
    cost->of[COST_TASK_COUNT]++;
}

static uint32_t name_of_task(void *context, const struct range_event *range)
{
    const struct gathering *gathering = context;
    return result_range_of(gathering->costs->selection->result, range);
}

static void take_off_inner_task(void *context, uint32_t name, const struct range_event *range)
{
    (void)name;
    struct gathering *gathering = context;
    cost_of_task(gathering, range)->of[COST_TASK_TIME] -= time_in_span_ns(gathering->costs->selection, range);
}

static bool scan_tasks(struct gathering *gathering, struct error *err)
{
    struct recursion_search search = {name_of_task, take_off_inner_task, gathering};
    recursion_init(&gathering->recursion, gathering->costs->selection);
    return selection_scan_ranges(gathering->costs->selection, add_task, gathering, err) &&
           recursion_find(&gathering->recursion, search, err);
}

static bool scan(struct gathering *gathering, struct error *err)
{
    struct selection *selection = gathering->costs->selection;
    SCOPED(utilization_fini) struct utilization use = {0};
    if (selection->result->has_waits) {
        if (!utilization_of_all(selection, &use, err))
            return false;
        utilization_find_below(&use, 0.55 * (double)use.cpus,
                               &gathering->poor); // a half, and what sampling blurs
    }
    return selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, gathering, err) &&
           (!selection->result->memory_interval || heap_scan(selection, add_blocks, gathering, err)) &&
           (!gathering->costs->has_tasks || scan_tasks(gathering, err));
}

bool costs_gather(struct costs *costs, const struct vtune_call *call, struct error *err)
{
    struct result *result = costs->selection->result;
    SCOPED(gathering_fini)
    struct gathering gathering = {.costs = costs,
                                  .spin = result_marker(result, MARKER_SPIN),
                                  .mpi_wait = result_marker(result, MARKER_MPI_WAIT),
                                  .overhead = result_marker(result, MARKER_OVERHEAD)};
    bool is_of_memory = result->memory_interval && !result->has_waits;
    costs->metrics = (is_of_memory ? 0 : METRICS_FROM(COST_CPU, COST_OVERHEAD)) |
                     (result->has_waits ? METRICS_FROM(COST_WAIT, COST_WAIT_COUNT) : 0) |
                     (result->memory_interval ? METRICS_FROM(COST_DELTA, COST_ALLOCATIONS) : 0);
    SCOPED(drop_vec) field_filter_vec filters = {0};
    if (!fields_parse_filters(call, VT_FILTER, &result->texts, &filters, err) || !scan(&gathering, err))
        return false;
    size_t kept = 0;
    vec_each (entry, &costs->entries) {
        entry->cost.of[COST_ALLOCATIONS] =
            heap_sums_allocations(&(struct heap_sums){.count = entry->cost.of[COST_ALLOCATIONS]});
        entry->cost.of[COST_SPIN_AND_OVERHEAD] = entry->cost.of[COST_SPIN] + entry->cost.of[COST_OVERHEAD];
        const frame_vec *frames = filters.count ? costs_frames(costs, entry) : NULL;
        if (!frames || fields_match(&filters, result, &entry->key, &frames->at[frames->count - 1]))
            costs->entries.at[kept++] = *entry;
    }
    costs->entries.count = kept;
    return true;
}

const frame_vec *costs_frames(struct costs *costs, const struct cost_entry *entry)
{
    const struct selection *selection = costs->selection;
    frames_expand(&selection->expander, entry->key.stack, selection->query->frames, &costs->frames);
    costs->frames.count = frames_before_wait(&selection->expander, &costs->frames);
    const char *leaf = frame_function(selection->result, &costs->frames.at[costs->frames.count - 1])->name;
    costs->frames.count -=
        costs->frames.count > 1 && (strcmp(leaf, MARKER_SPIN) == 0 || strcmp(leaf, MARKER_MPI_WAIT) == 0 ||
                                    strcmp(leaf, MARKER_OVERHEAD) == 0);
    return &costs->frames;
}

enum cost_metric costs_main_metric(const struct costs *costs)
{
    return costs->metrics & 1U << COST_CPU ? COST_CPU : COST_ALLOCATED;
}

void costs_fini(struct costs *costs)
{
    vec_fini(&costs->entries);
    vec_fini(&costs->frames);
}

void costs_add_columns(struct sheet *sheet, unsigned metrics, const char *suffix, bool as_shares)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++)
        if (metrics & 1U << i)
            sheet_add_column(sheet, sheet_text(sheet, "%s%s", cost_columns[i].title, suffix),
                             as_shares && cost_columns[i].type == SHEET_SECONDS ? SHEET_PERCENT
                                                                                : cost_columns[i].type);
}

void costs_put(struct sheet *sheet, unsigned metrics, const struct cost *cost, const struct cost *whole)
{
    for (size_t i = 0; i < COST_METRIC_COUNT; i++) {
        if (metrics & 1U << i && whole && cost_columns[i].type == SHEET_SECONDS)
            sheet_put_share(sheet, cost->of[i], whole->of[i <= COST_OVERHEAD ? COST_CPU : i]);
        else if (metrics & 1U << i)
            table_put_number(&sheet->table, cost->of[i]);
    }
}

struct cost costs_sum(const struct costs *costs)
{
    struct cost sum = {0};
    vec_each (entry, &costs->entries)
        cost_add(&sum, &entry->cost);
    return sum;
}
