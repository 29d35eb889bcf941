#include "analysis/engine/buckets.h"

#include "analysis/engine/bucket_costs.h"
#include "analysis/measures/concurrent_processes.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"

// A bucket's number is its index plus one.
struct summing {
    struct selection *selection;
    struct idmap bucket_numbers;      // by group and stack
    struct idmap heap_bucket_numbers; // the same for the buckets of allocations
    id_vec latest_bucket_numbers;     // by stack: the bucket that it used last, which spares most look-ups
    bool *has_events;                 // by thread
    struct bucket_costs costs;
};

static void summing_fini(struct summing *summing)
{
    idmap_fini(&summing->bucket_numbers);
    idmap_fini(&summing->heap_bucket_numbers);
    vec_fini(&summing->latest_bucket_numbers);
    free(summing->has_events);
    bucket_costs_fini(&summing->costs);
}

static struct bucket *find_bucket(struct summing *summing, group_id group, stack_id stack)
{
    bucket_vec *buckets = &summing->selection->buckets;
    uint32_t *latest = vec_slot(&summing->latest_bucket_numbers, stack);
    if (*latest && buckets->at[*latest - 1].group == group)
        return &buckets->at[*latest - 1];
    uint64_t key = (uint64_t)group << 32 | stack;
    *latest = idmap_get(&summing->bucket_numbers, key);
    if (!*latest) {
        vec_push(buckets, {.group = group, .stack = stack});
        *latest = (uint32_t)buckets->count;
        idmap_put(&summing->bucket_numbers, key, *latest);
    }
    return &buckets->at[*latest - 1];
}

static void add_to_totals(struct totals *totals, int64_t time_ns, enum event_kind kind, unsigned traits)
{
    if (kind == EVENT_WAIT)
        totals->wait_ns += time_ns;
    else if (kind == EVENT_TASK_WAIT)
        totals->task_wait_ns += time_ns;
    else
        totals->cpu_ns += time_ns;
    // Unsampled time was on a thread's CPU clock, but no sample covers it.
    totals->unsampled_ns += kind == EVENT_UNSAMPLED ? time_ns : 0;
    totals->unwind_failed_ns += traits & STACK_IS_CUT_SHORT ? time_ns : 0;
    totals->spin_ns += traits & STACK_SPINS ? time_ns : 0;
    totals->mpi_wait_ns += traits & STACK_WAITS_FOR_MPI ? time_ns : 0;
    totals->overhead_ns += traits & STACK_IS_OVERHEAD ? time_ns : 0;
}

// Adds CPU time or a wait. The event may be the sum of several samples.
static void add_time(struct summing *summing, const struct event *event, enum event_kind kind,
                     int64_t samples)
{
    struct selection *selection = summing->selection;
    bool is_wait = kind == EVENT_WAIT || kind == EVENT_TASK_WAIT;
    unsigned traits = is_wait ? 0 : selection_stack_traits(selection, event);
    add_to_totals(&selection->totals, event->value, kind, traits);
    selection->totals.samples += samples;
    summing->has_events[event->thread] = true;
    // VTune's reports show every metric side by side. Their buckets hold all those sums, which are called
    // costs.
    if (selection->query->all_metrics) {
        bucket_costs_add_time(&summing->costs, event, kind, traits);
        return;
    }
    if (!(selection_kinds_of_metric(selection) & 1U << kind))
        return;

    group_id group = groups_of_event(&selection->groups, event);
    // Stacks that look the same in the chosen mode of frames share a bucket.
    stack_id stack = frames_alike(&selection->expander, (stack_id)event->stack, selection->query->frames);
    struct bucket *bucket = find_bucket(summing, group, stack);
    bucket->value += event->value;
    bucket->samples += samples;
    // The upper bits of the traits say whether the sampled instruction is vector or scalar arithmetic.
    for (unsigned bits = traits >> STACK_ARITHMETIC_SHIFT; bits; bits &= bits - 1)
        bucket->arithmetic[__builtin_ctz(bits)] += event->value;
    selection->totals.value += event->value;
    if (!is_wait)
        return;

    struct stack_facts facts = selection_stack_facts(selection, event->stack);
    // An idle wait is one of a thread or a task that has nothing to do, such as a pool's worker without work.
    bool is_idle = kind == EVENT_WAIT
                       ? wait_is_idle(selection->result, &facts, (const struct wait_event *)event)
                       : task_wait_is_idle(selection->result, &facts, (const struct task_wait_event *)event);
    if (is_idle) {
        bucket->idle += event->value;
        selection->totals.idle_ns += event->value;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    add_time(context, event, kind, kind == EVENT_SAMPLE);
}

struct stack_sum {
    int64_t value, samples;
};

struct sample_sums {
    struct summing *summing;
    wide_thread_id thread; // any that has a sample
    struct stack_sum *by_stack;
};

static void add_sample_to_stack(void *context, const struct event *sample)
{
    struct sample_sums *sums = context;
    struct selection *selection = sums->summing->selection;
    bool is_inside_span =
        sample->time_ns >= selection->from_ns && sample->time_ns + sample->duration_ns < selection->to_ns;
    if (!is_inside_span || !groups_have_thread(&selection->groups, sample->thread)) {
        selection_offer(selection, sample, EVENT_SAMPLE, add_event, sums->summing);
        return;
    }
    sums->thread = sample->thread;
    sums->summing->has_events[sample->thread] = true;
    sums->by_stack[sample->stack].value += sample->value;
    sums->by_stack[sample->stack].samples++;
}

// A fast path for when the filters and groups depend only on a sample's stack. Most of the work is then done
// once for each stack.
static bool sum_samples_by_stack(struct summing *summing, struct error *err)
{
    struct selection *selection = summing->selection;
    size_t stack_count = selection->result->stacks.count;
    SCOPED(drop_memory) struct stack_sum *by_stack = alloc_zeroed(stack_count, sizeof *by_stack);
    struct sample_sums sums = {.summing = summing, .by_stack = by_stack};
    if (!result_scan(selection->result, EVENT_SAMPLE, selection->from_ns, selection->to_ns,
                     add_sample_to_stack, &sums, err))
        return false;
    for (stack_id stack = 0; stack < stack_count; stack++) {
        struct event sum = {.thread = sums.thread, .stack = stack, .value = by_stack[stack].value};
        if (by_stack[stack].samples)
            add_time(summing, &sum, EVENT_SAMPLE, by_stack[stack].samples);
    }
    return true;
}

static bool sum_times(struct summing *summing, struct error *err)
{
    struct selection *selection = summing->selection;
    const struct query *query = selection->query;
    unsigned kinds = CPU_EVENTS | WAIT_EVENTS | selection_kinds_of_metric(selection);
    // Samples can be summed by stack first, unless an option looks at their other fields or rewrites them.
    bool only_stacks_matter = !selection->changes_events && !selection->filtered_keys &&
                              !(query->group_by & ~FRAME_KEYS) && !query->all_metrics;
    if (only_stacks_matter) {
        if (!sum_samples_by_stack(summing, err))
            return false;
        kinds &= ~(1U << EVENT_SAMPLE);
    }
    return selection_scan(selection, kinds, add_event, summing, err);
}

static void add_blocks(void *context, const struct event *allocation, const struct heap_sums *sums)
{
    struct summing *summing = context;
    struct selection *selection = summing->selection;
    group_id group = groups_of_event(&selection->groups, allocation);
    uint64_t key = (uint64_t)group << 32 | (uint64_t)allocation->stack;
    uint32_t number = idmap_get(&summing->heap_bucket_numbers, key);
    if (!number) {
        vec_push(&selection->heap_buckets, {.group = group, .stack = (stack_id)allocation->stack});
        number = (uint32_t)selection->heap_buckets.count;
        idmap_put(&summing->heap_bucket_numbers, key, number);
    }
    heap_sums_add(&selection->heap_buckets.at[number - 1].sums, sums);
    summing->has_events[allocation->thread] = true;
    if (selection->query->all_metrics)
        bucket_costs_add_blocks(&summing->costs, allocation, sums);
}

// Sums the allocations. If the metric is a size, the ordinary buckets are then made from these sums.
static bool sum_heap(struct summing *summing, struct error *err)
{
    struct selection *selection = summing->selection;
    if (!concurrent_processes_choose(selection, err) || !heap_scan(selection, add_blocks, summing, err))
        return false;
    bool metric_is_of_heap = !selection_kinds_of_metric(selection);
    vec_each (bucket, &selection->heap_buckets) {
        int64_t value = heap_sums_of(&bucket->sums, selection->query->metric).bytes;
        heap_sums_add(&selection->totals.heap, &bucket->sums);
        if (value > 0 && metric_is_of_heap) {
            vec_push(&selection->buckets, {.group = bucket->group, .stack = bucket->stack, .value = value});
            selection->totals.value += value;
        }
    }
    // The total of live bytes covers only processes that were alive together, which were chosen above.
    if (selection->counts_as_live)
        selection->totals.heap.live = selection->live_in_all;
    return true;
}

struct ranked_group {
    int64_t value;
    group_id group;
};

static int compare_groups(const void *left, const void *right)
{
    const struct ranked_group *a = left, *b = right;
    return a->value != b->value ? COMPARE(b->value, a->value) : COMPARE(a->group, b->group);
}

// Renumbers the groups, so that the largest is 0.
static void rank_groups(struct selection *selection)
{
    size_t count = groups_count(&selection->groups);
    SCOPED(drop_memory) struct ranked_group *ranked = alloc_zeroed(count, sizeof *ranked);
    SCOPED(drop_memory) group_id *rank = alloc_zeroed(count, sizeof *rank);
    for (group_id group = 0; group < count; group++)
        ranked[group].group = group;
    vec_each (bucket, &selection->buckets)
        ranked[bucket->group].value += bucket->value - bucket->idle;
    qsort(ranked, count, sizeof *ranked, compare_groups);
    for (uint32_t i = 0; i < count; i++)
        rank[ranked[i].group] = i;
    vec_each (bucket, &selection->buckets)
        bucket->group = rank[bucket->group];
    vec_each (bucket, &selection->heap_buckets)
        bucket->group = rank[bucket->group];
    groups_renumber(&selection->groups, rank);
}

// A thread without events counts too, unless the query asks for certain frames or NVTX ranges. `unique_pid`
// keeps apart equal pids of different hosts or containers.
static void count_threads(struct selection *selection, const bool *has_events)
{
    const struct result *result = selection->result;
    bool needs_events = selection->filtered_keys & (FRAME_KEYS | RANGE_KEYS);
    SCOPED(idmap_fini) struct idmap pids = {0}, tids = {0};
    for (thread_id id = 0; id < result->threads.count; id++) {
        const struct result_thread *thread = &result->threads.at[id];
        uint64_t pid = (uint64_t)result->processes.at[thread->process].unique_pid;
        bool was_alive = groups_have_thread(&selection->groups, id) && thread->start_ns < selection->to_ns &&
                         thread->end_ns >= selection->from_ns;
        if (thread->tid && (has_events[id] || (was_alive && !needs_events))) {
            idmap_put(&pids, pid, 1);
            idmap_put(&tids, pid << 32 | (uint32_t)thread->tid, 1);
        }
    }
    selection->totals.processes = (int64_t)pids.count;
    selection->totals.threads = (int64_t)tids.count;
}

bool buckets_fill(struct selection *selection, struct error *err)
{
    const struct query *query = selection->query;
    bool has_heap = selection->result->memory_interval;
    SCOPED(summing_fini)
    struct summing summing = {.selection = selection,
                              .has_events = alloc_zeroed(selection->result->threads.count, sizeof(bool))};
    // Finding the peak comes first. In a recording that was cut off it can meet allocations beyond the known
    // end, and then moves that end.
    if (has_heap && !heap_find_peak(selection, err))
        return false;
    if (query->all_metrics && !bucket_costs_init(&summing.costs, selection, err))
        return false;
    if (!query->skips_sums && !sum_times(&summing, err))
        return false;
    if (has_heap && !sum_heap(&summing, err))
        return false;
    if (query->all_metrics && !bucket_costs_finish(&summing.costs, err))
        return false;
    rank_groups(selection);
    count_threads(selection, summing.has_events);
    return true;
}
