#include "analysis/engine/selection.h"

#include "analysis/engine/filter.h"
#include "analysis/measures/concurrent_processes.h"
#include "analysis/measures/heap.h"
#include "common/base/alloc.h"
#include "common/base/numbers.h"

enum { UNDECIDED, KEPT, DROPPED };

// A filter sees what the mode shows, and the mixed stack too: `--frames python` can then tell which
// Python code leads into a native function.
static bool keeps_stack(struct selection *selection, stack_id stack)
{
    const struct query *query = selection->query;
    stack = frames_alike(&selection->expander, stack, query->frames);
    char *verdict = vec_slot(&selection->stack_verdicts, stack);
    if (*verdict == UNDECIDED) {
        SCOPED(drop_vec) frame_vec frames = {0};
        frames_expand(&selection->expander, stack, FRAMES_MIXED, &frames);
        if (query->frames != FRAMES_MIXED)
            vec_each (frame, selection_frames(selection, stack))
                vec_push(&frames, *frame);
        *verdict = filter_keeps_frames(query, selection->result, &frames) ? KEPT : DROPPED;
    }
    return *verdict != DROPPED;
}

bool selection_keeps(struct selection *selection, struct event *event)
{
    if (!groups_have_thread(&selection->groups, event->thread) ||
        (selection->filtered_keys & RANGE_KEYS && !range_filter_keeps_event(&selection->range_filter, event)))
        return false;
    if (selection->query->range_frames)
        event->stack = frames_place_in_ranges(&selection->expander, (stack_id)event->stack,
                                              selection->result->contexts.at[event->context].path);
    return !(selection->filtered_keys & FRAME_KEYS) || keeps_stack(selection, (stack_id)event->stack);
}

struct scan {
    struct selection *selection;
    void (*visit)(void *context, const struct event *event, enum event_kind kind);
    void *context;
    enum event_kind kind;
};

static void visit_if_selected(void *context, const struct event *whole)
{
    const struct scan *scan = context;
    struct selection *selection = scan->selection;
    struct event event = *whole;
    if (scan->kind == EVENT_WAIT && selection->query->metric == METRIC_WALL) // whose CPU time has the rest
        event.value = wait_off_cpu_ns((const struct wait_event *)whole);
    if (!selection->changes_events && event.value == whole->value && whole->time_ns >= selection->from_ns &&
        whole->time_ns + whole->duration_ns < selection->to_ns) {
        if (selection_keeps(selection, &event))
            scan->visit(scan->context, whole, scan->kind);
        return;
    }
    union any_event copy;
    memcpy(&copy, whole, event_width(scan->kind) * sizeof(int64_t));
    event.time_ns = MAX(whole->time_ns, selection->from_ns);
    event.duration_ns = MIN(whole->time_ns + whole->duration_ns, selection->to_ns) - event.time_ns;
    bool in_span = whole->duration_ns
                       ? event.duration_ns > 0
                       : whole->time_ns >= selection->from_ns && whole->time_ns < selection->to_ns;
    if (!in_span)
        return;
    if (whole->duration_ns && event.duration_ns != whole->duration_ns)
        event.value = part_of(event.value, event.duration_ns, whole->duration_ns);
    copy.event = event;
    if (selection_keeps(selection, &copy.event))
        scan->visit(scan->context, &copy.event, scan->kind);
}

unsigned selection_kinds_of_metric(const struct selection *selection)
{
    enum metric metric = selection->query->metric;
    if (metric_is_bytes(metric) && metric_has_stacks(metric))
        return 0;
    return metric == METRIC_WAIT   ? WAIT_EVENTS
           : metric == METRIC_WALL ? CPU_EVENTS | WAIT_EVENTS
                                   : CPU_EVENTS;
}

bool selection_needs_waits(const struct selection *selection, struct error *err)
{
    return selection->result->has_waits ||
           error_set(err, "%s has no waits; it was recorded without `-a threading`", selection->result->path);
}

bool selection_needs_memory(const struct selection *selection, struct error *err)
{
    return selection->result->memory_interval ||
           error_set(err, "%s has no allocations; it was recorded without `-a memory`",
                     selection->result->path);
}

static void visit_whole(void *context, const struct event *event)
{
    const struct scan *scan = context;
    scan->visit(scan->context, event, scan->kind);
}

static bool scan_kinds(struct scan scan, unsigned kinds,
                       void (*take)(void *context, const struct event *event), struct error *err)
{
    struct selection *selection = scan.selection;
    for (scan.kind = 0; scan.kind < EVENT_KIND_END; scan.kind++)
        if (kinds & 1U << scan.kind && !result_scan(selection->result, scan.kind, selection->from_ns,
                                                    selection->to_ns, take, &scan, err))
            return false;
    return true;
}

bool selection_scan(struct selection *selection, unsigned kinds,
                    void (*visit)(void *context, const struct event *event, enum event_kind kind),
                    void *context, struct error *err)
{
    return scan_kinds((struct scan){selection, visit, context, 0}, kinds, visit_if_selected, err);
}

bool selection_scan_whole(struct selection *selection, unsigned kinds,
                          void (*visit)(void *context, const struct event *event, enum event_kind kind),
                          void *context, struct error *err)
{
    return scan_kinds((struct scan){selection, visit, context, 0}, kinds, visit_whole, err);
}

struct range_scan {
    const struct selection *selection;
    range_visitor *visit;
    struct like_ranges_visitor of_like;
};

static bool keeps_range(const struct selection *selection, const struct range_event *range)
{
    return range->time_ns < selection->to_ns &&
           range->time_ns + MAX(range->duration_ns, 1) > selection->from_ns &&
           groups_have_thread(&selection->groups, range->thread) &&
           (!selection->filtered_keys || range_filter_keeps_range(&selection->range_filter, range));
}

static void visit_range_if_selected(void *context, const struct range_event *range)
{
    const struct range_scan *scan = context;
    if (keeps_range(scan->selection, range))
        scan->visit(scan->of_like.context, range);
}

bool selection_scan_ranges(struct selection *selection, range_visitor *visit, void *context,
                           struct error *err)
{
    return range_filter_learn_nesting(&selection->range_filter, err) &&
           result_scan_ranges(selection->result, EVENT_RANGE, selection->from_ns, selection->to_ns,
                              visit_range_if_selected,
                              &(struct range_scan){selection, visit, .of_like.context = context}, err);
}

static bool is_chosen(const struct range_scan *scan, const struct range_event *range)
{
    return !scan->of_like.chosen || scan->of_like.chosen[result_range_of(scan->selection->result, range)];
}

static void visit_like_if_selected(void *context, const struct range_event *first, int64_t count)
{
    const struct range_scan *scan = context;
    if (is_chosen(scan, first) && keeps_range(scan->selection, first))
        scan->of_like.visit(scan->of_like.context, first, count);
}

static bool needs_each(void *context, const struct range_event *first)
{
    const struct range_scan *scan = context;
    return is_chosen(scan, first) &&
           (!range_filter_goes_by_name(&scan->selection->range_filter, first) ||
            (scan->of_like.needs_each && scan->of_like.needs_each(scan->of_like.context, first)));
}

bool selection_scan_like_ranges(struct selection *selection, struct like_ranges_visitor visitor,
                                struct error *err)
{
    struct range_scan scan = {selection, NULL, visitor};
    return range_filter_learn_nesting(&selection->range_filter, err) &&
           result_scan_like_ranges(
               selection->result, selection->from_ns, selection->to_ns,
               (struct like_ranges_visitor){visit_like_if_selected, needs_each, &scan, NULL}, err);
}

struct summing {
    struct selection *selection;
    struct idmap buckets;
    id_vec last_buckets; // by stack
    bool *has_events;    // by thread
};

// The traits of a stack, as bits.
enum {
    UNWIND_FAILED = 1,
    SPINS = 2,
    MANAGES = 4, // is a pool's overhead
    WAITS_FOR_MPI = 8,
    INHERITED = 15,       // those above hold if any frame has them
    ARITHMETIC_SHIFT = 4, // the higher bits are the leaf's enum arithmetic
};

static unsigned traits_of(const struct selection *selection, const struct event *event)
{
    return selection->stack_traits.at[frames_stored_stack(&selection->expander, (stack_id)event->stack)];
}

enum cost_metric selection_kind_of_cpu(const struct selection *selection, const struct event *event)
{
    unsigned traits = traits_of(selection, event);
    if (traits & SPINS)
        return COST_SPIN;
    return traits & MANAGES ? COST_OVERHEAD : COST_EFFECTIVE;
}

bool selection_is_effective(const struct selection *selection, const struct event *event)
{
    return !(traits_of(selection, event) & (SPINS | MANAGES));
}

bool selection_waits_for_mpi(const struct selection *selection, const struct event *event)
{
    return traits_of(selection, event) & WAITS_FOR_MPI;
}

int64_t selection_recorded_ns(const struct selection *selection, int64_t from_ns, int64_t to_ns)
{
    from_ns = MAX(from_ns, selection->from_ns);
    to_ns = MIN(to_ns, selection->to_ns);
    return to_ns > from_ns ? to_ns - from_ns - spans_overlap_ns(&selection->pauses, from_ns, to_ns) : 0;
}

static void add_to_bucket(struct summing *summing, const struct event *event, enum event_kind kind,
                          int64_t samples)
{
    struct selection *selection = summing->selection;
    if (kind == EVENT_WAIT)
        selection->totals.wait_ns += event->value;
    else
        selection->totals.cpu_ns += event->value;
    selection->totals.samples += samples;
    selection->totals.unsampled_ns += kind == EVENT_UNSAMPLED ? event->value : 0;
    summing->has_events[event->thread] = true;
    unsigned traits = kind == EVENT_WAIT ? 0 : traits_of(selection, event);
    selection->totals.unwind_failed_ns += traits & UNWIND_FAILED ? event->value : 0;
    selection->totals.spin_ns += traits & SPINS ? event->value : 0;
    selection->totals.mpi_wait_ns += traits & WAITS_FOR_MPI ? event->value : 0;
    selection->totals.overhead_ns += traits & MANAGES ? event->value : 0;
    if (!(selection_kinds_of_metric(selection) & 1U << kind))
        return;
    group_id group = groups_of_event(&selection->groups, event);
    stack_id stack = frames_alike(&selection->expander, (stack_id)event->stack, selection->query->frames);
    uint64_t key = (uint64_t)group << 32 | stack;
    uint32_t *last = vec_slot(&summing->last_buckets, stack);
    uint32_t id =
        *last && selection->buckets.at[*last - 1].group == group ? *last : idmap_get(&summing->buckets, key);
    if (!id) {
        vec_push(&selection->buckets, {.group = group, .stack = stack});
        id = (uint32_t)selection->buckets.count;
        idmap_put(&summing->buckets, key, id);
    }
    *last = id;
    struct bucket *bucket = &selection->buckets.at[id - 1];
    bucket->value += event->value;
    bucket->samples += samples;
    for (unsigned bits = traits >> ARITHMETIC_SHIFT; bits; bits &= bits - 1)
        bucket->arithmetic[__builtin_ctz(bits)] += event->value;
    selection->totals.value += event->value;
    if (kind != EVENT_WAIT)
        return;
    struct stack_facts facts = selection_stack_facts(selection, event->stack);
    if (wait_is_idle(selection->result, &facts, (const struct wait_event *)event)) {
        bucket->idle += event->value;
        selection->totals.idle_ns += event->value;
    }
}

static void add_event(void *context, const struct event *event, enum event_kind kind)
{
    add_to_bucket(context, event, kind, kind == EVENT_SAMPLE);
}

struct stack_sums {
    struct scan others;
    bool *has_events;
    wide_thread_id thread; // any that has a sample
    struct {
        int64_t value, samples;
    } * by_stack;
};

static void add_to_stack(void *context, const struct event *sample)
{
    struct stack_sums *sums = context;
    const struct selection *selection = sums->others.selection;
    if (sample->time_ns < selection->from_ns || sample->time_ns + sample->duration_ns >= selection->to_ns ||
        !groups_have_thread(&selection->groups, sample->thread)) {
        visit_if_selected(&sums->others, sample);
        return;
    }
    sums->thread = sample->thread;
    sums->has_events[sample->thread] = true;
    sums->by_stack[sample->stack].value += sample->value;
    sums->by_stack[sample->stack].samples++;
}

// Where nothing but its stack matters about a sample, the rest of the work is done once for each stack.
static bool sum_times(struct summing *summing, struct error *err)
{
    struct selection *selection = summing->selection;
    if (selection->changes_events || selection->filtered_keys || selection->query->group_by & ~FRAME_KEYS)
        return selection_scan(selection, CPU_EVENTS | WAIT_EVENTS, add_event, summing, err);
    size_t count = selection->result->stacks.count;
    struct stack_sums sums = {{selection, add_event, summing, EVENT_SAMPLE}, summing->has_events, 0, NULL};
    SCOPED(drop_memory) void *memory = alloc_zeroed(count, sizeof *sums.by_stack);
    sums.by_stack = memory;
    if (!result_scan(selection->result, EVENT_SAMPLE, selection->from_ns, selection->to_ns, add_to_stack,
                     &sums, err))
        return false;
    for (size_t stack = 0; stack < count; stack++)
        if (sums.by_stack[stack].samples)
            add_to_bucket(summing,
                          &(struct event){.thread = sums.thread,
                                          .stack = (int64_t)stack,
                                          .value = sums.by_stack[stack].value},
                          EVENT_SAMPLE, sums.by_stack[stack].samples);
    return selection_scan(selection, (CPU_EVENTS | WAIT_EVENTS) & ~(1U << EVENT_SAMPLE), add_event, summing,
                          err);
}

static void add_to_heap_bucket(void *context, const struct event *birth, const struct heap_sums *sums)
{
    struct summing *summing = context;
    struct selection *selection = summing->selection;
    group_id group = groups_of_event(&selection->groups, birth);
    uint64_t key = (uint64_t)group << 32 | (uint64_t)birth->stack;
    uint32_t id = idmap_get(&summing->buckets, key);
    if (!id) {
        vec_push(&selection->heap_buckets, {.group = group, .stack = (stack_id)birth->stack});
        id = (uint32_t)selection->heap_buckets.count;
        idmap_put(&summing->buckets, key, id);
    }
    heap_sums_add(&selection->heap_buckets.at[id - 1].sums, sums);
    summing->has_events[birth->thread] = true;
}

static bool sum_heap(struct summing *summing, struct error *err)
{
    struct selection *selection = summing->selection;
    bool scanned = heap_find_peak(selection, err) && concurrent_processes_choose(selection, err) &&
                   heap_scan(selection, add_to_heap_bucket, summing, err);
    idmap_fini(&summing->buckets);
    vec_each (bucket, &selection->heap_buckets) {
        int64_t value = heap_sums_of(&bucket->sums, selection->query->metric).bytes;
        heap_sums_add(&selection->totals.heap, &bucket->sums);
        if (value > 0 && !selection_kinds_of_metric(selection)) {
            vec_push(&selection->buckets, {.group = bucket->group, .stack = bucket->stack, .value = value});
            selection->totals.value += value;
        }
    }
    if (selection->counts_as_live)
        selection->totals.heap.live = selection->live_in_all;
    return scanned;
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

static void rank_groups(struct selection *selection)
{
    size_t count = groups_count(&selection->groups);
    SCOPED(drop_memory) struct ranked_group *ranked = alloc_zeroed(count, sizeof *ranked);
    SCOPED(drop_memory) uint32_t *rank = alloc_zeroed(count, sizeof *rank);
    for (uint32_t i = 0; i < count; i++)
        ranked[i] = (struct ranked_group){0, i};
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

// An idle thread counts too, unless the query asks for certain frames or ranges.
static void count_threads(struct selection *selection, const bool *has_events)
{
    const struct result *result = selection->result;
    bool needs_events = selection->filtered_keys & (FRAME_KEYS | RANGE_KEYS);
    SCOPED(idmap_fini) struct idmap pids = {0}, tids = {0};
    for (size_t i = 0; i < result->threads.count; i++) {
        const struct result_thread *thread = &result->threads.at[i];
        uint64_t pid = (uint64_t)result->processes.at[thread->process].unique_pid;
        bool alive = groups_have_thread(&selection->groups, (int64_t)i) &&
                     thread->start_ns < selection->to_ns && thread->end_ns >= selection->from_ns;
        if (thread->tid && (has_events[i] || (alive && !needs_events))) {
            idmap_put(&pids, pid, 1);
            idmap_put(&tids, pid << 32 | (uint32_t)thread->tid, 1);
        }
    }
    selection->totals.processes = (int64_t)pids.count;
    selection->totals.threads = (int64_t)tids.count;
}

static void find_stack_traits(struct selection *selection)
{
    struct result *result = selection->result;
    function_id spin = result_marker(result, MARKER_SPIN), overhead = result_marker(result, MARKER_OVERHEAD);
    function_id mpi_wait = result_marker(result, MARKER_MPI_WAIT);
    *vec_slot(&selection->stack_traits, result->stacks.count) = 0; // makes room for all
    uint8_t *traits = selection->stack_traits.at;
    for (size_t i = 1; i < result->stacks.count; i++) {
        const struct result_location *location = &result->locations.at[result->stacks.at[i].location];
        function_id function = location->frame_count ? result->frames.at[location->first_frame].function : 0;
        bool is_gap =
            function == selection->expander.unwind_failed || function == selection->expander.native_cut;
        unsigned own = (unsigned)location->arithmetic << ARITHMETIC_SHIFT;
        if (is_gap)
            own |= UNWIND_FAILED;
        else if (function == mpi_wait)
            own |= SPINS | WAITS_FOR_MPI;
        else if (function == spin)
            own |= SPINS;
        else if (function == overhead)
            own |= MANAGES;
        unsigned of_callers = traits[result->stacks.at[i].parent] & INHERITED;
        traits[i] = (uint8_t)(of_callers | own);
    }
}

bool selection_init(struct selection *selection, struct result *result, const struct query *query,
                    struct error *err)
{
    *selection =
        (struct selection){.result = result, .query = query, .filtered_keys = query_filtered_keys(query)};
    selection->changes_events = query->range_frames || selection->filtered_keys & 1U << KEY_DURING;
    if (!query_time_span(query, result->start_unix_ns, &selection->from_ns, &selection->to_ns, err))
        return false;
    if (result->kept_from_ns && selection->to_ns <= result->kept_from_ns)
        return error_set(err, "that span was discarded: --keep-last kept what came after %.3f s",
                         (double)result->kept_from_ns / 1e9);
    selection->born_from_ns = selection->from_ns;
    selection->from_ns = MAX(selection->from_ns, result->kept_from_ns);
    selection->to_ns = MAX(selection->to_ns, selection->from_ns);
    if (selection_kinds_of_metric(selection) & WAIT_EVENTS && !selection_needs_waits(selection, err))
        return false;
    if (metric_is_bytes(query->metric) && query->metric != METRIC_RSS &&
        !selection_needs_memory(selection, err))
        return false;
    selection->totals.from_ns = MIN(selection->from_ns, result->elapsed_ns);
    selection->totals.to_ns = MIN(selection->to_ns, result->elapsed_ns);
    frame_expander_init(&selection->expander, result, query->no_inline);
    selection->expander.shown = query->shown_stacks;
    vec_each (pause, &result->pauses)
        spans_add(&selection->pauses, 0, pause->start_ns, MAX(pause->end_ns, pause->start_ns), 0);
    spans_merge(&selection->pauses);
    selection->totals.paused_ns =
        spans_overlap_ns(&selection->pauses, selection->totals.from_ns, selection->totals.to_ns);
    if (!range_filter_init(&selection->range_filter, result, query, err) ||
        !groups_init(&selection->groups, &selection->range_filter, err))
        return false;

    SCOPED(drop_memory) bool *has_events = alloc_zeroed(result->threads.count, sizeof *has_events);
    find_stack_traits(selection);
    struct summing summing = {.selection = selection, .has_events = has_events};
    bool scanned = query->skips_sums || sum_times(&summing, err);
    idmap_fini(&summing.buckets);
    vec_fini(&summing.last_buckets);
    scanned = scanned && (!result->memory_interval || sum_heap(&summing, err));
    rank_groups(selection);
    count_threads(selection, has_events);

    return scanned;
}

void selection_fini(struct selection *selection)
{
    vec_fini(&selection->buckets);
    vec_fini(&selection->heap_buckets);
    drop_memory(&selection->counts_as_live);
    groups_fini(&selection->groups);
    range_filter_fini(&selection->range_filter);
    frame_expander_fini(&selection->expander);
    vec_fini(&selection->stack_verdicts);
    vec_fini(&selection->stack_traits);
    vec_fini(&selection->pauses);
    idmap_fini(&selection->label_places);
    vec_fini(&selection->label_hashes);
    stack_facts_cache_fini(&selection->facts_cache);
    vec_fini(&selection->frames);
}

const frame_vec *selection_frames(struct selection *selection, stack_id stack)
{
    frames_expand(&selection->expander, stack, selection->query->frames, &selection->frames);
    return &selection->frames;
}

const struct result_frame *selection_user_frame(struct selection *selection, stack_id stack)
{
    const frame_vec *frames = selection_frames(selection, stack);
    const struct result_frame *innermost = NULL;
    for (const struct result_frame *frame = frames->at + frames->count; frame-- > frames->at;) {
        const struct result_function *function = frame_function(selection->result, frame);
        if (function->origin == ORIGIN_USER)
            return frame;
        if (innermost ? function->kind == FRAME_PYTHON &&
                            frame_function(selection->result, innermost)->kind != FRAME_PYTHON
                      : function->kind != FRAME_MARKER)
            innermost = frame;
    }
    return innermost ? innermost : frames->at;
}

void selection_add_group_columns(const struct selection *selection, struct table *table)
{
    groups_add_columns(&selection->groups, 0, table);
}

void selection_put_group(const struct selection *selection, struct table *table, group_id group)
{
    groups_put(&selection->groups, 0, table, group);
}
