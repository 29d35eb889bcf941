#include "analysis/engine/selection.h"

#include "analysis/engine/buckets.h"
#include "analysis/engine/filter.h"
#include "common/base/numbers.h"

enum { UNDECIDED, KEPT, DROPPED };

// A filter sees the frames that --frames shows, and also the default mix of Python and native frames.
// `--frames python` can then tell which Python code leads into a native function.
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

static bool keeps_task(struct selection *selection, stack_id stack)
{
    struct stack_facts facts = selection_stack_facts(selection, stack);
    return filter_keeps_task(selection->query, stack_facts_task_name(selection->result, &facts));
}

bool selection_keeps(struct selection *selection, struct event *event)
{
    if (!groups_have_thread(&selection->groups, event->thread) ||
        (selection->filtered_keys & RANGE_KEYS && !range_filter_keeps_event(&selection->range_filter, event)))
        return false;
    if (selection->filtered_keys & 1U << KEY_TASK && !keeps_task(selection, (stack_id)event->stack))
        return false;
    if (selection->query->range_frames)
        event->stack = frames_place_in_ranges(&selection->expander, (stack_id)event->stack,
                                              selection->result->contexts.at[event->context].path);
    return !(selection->filtered_keys & FRAME_KEYS) || keeps_stack(selection, (stack_id)event->stack);
}

struct scan {
    struct selection *selection;
    selection_visitor *visit;
    void *context;
    enum event_kind kind;
};

// Cuts an event to the selected span, and its value with it. Returns false if nothing is left.
static bool cut_to_span(const struct selection *selection, struct event *event)
{
    int64_t whole_ns = event->duration_ns;
    if (!whole_ns)
        return event->time_ns >= selection->from_ns && event->time_ns < selection->to_ns;
    int64_t end_ns = MIN(event->time_ns + whole_ns, selection->to_ns);
    event->time_ns = MAX(event->time_ns, selection->from_ns);
    event->duration_ns = end_ns - event->time_ns;
    if (event->duration_ns <= 0)
        return false;
    if (event->duration_ns != whole_ns)
        event->value = part_of(event->value, event->duration_ns, whole_ns);
    return true;
}

static void visit_if_selected(void *context, const struct event *stored)
{
    const struct scan *scan = context;
    struct selection *selection = scan->selection;
    struct event event = *stored;
    // In wall time, the CPU time that a thread used during a wait is already counted.
    if (scan->kind == EVENT_WAIT && selection->query->metric == METRIC_WALL)
        event.value = wait_off_cpu_ns((const struct wait_event *)stored);
    bool is_inside_span =
        stored->time_ns >= selection->from_ns && stored->time_ns + stored->duration_ns < selection->to_ns;
    if (is_inside_span && !selection->changes_events && event.value == stored->value) { // it needs no copy
        if (selection_keeps(selection, &event))
            scan->visit(scan->context, stored, scan->kind);
        return;
    }
    if (!cut_to_span(selection, &event))
        return;
    union any_event copy;
    memcpy(&copy, stored, event_width(scan->kind) * sizeof(int64_t));
    copy.event = event;
    if (selection_keeps(selection, &copy.event))
        scan->visit(scan->context, &copy.event, scan->kind);
}

void selection_offer(struct selection *selection, const struct event *event, enum event_kind kind,
                     selection_visitor *visit, void *context)
{
    visit_if_selected(&(struct scan){selection, visit, context, kind}, event);
}

unsigned selection_kinds_of_metric(const struct selection *selection)
{
    enum metric metric = selection->query->metric;
    if (metric_is_bytes(metric) && metric_has_stacks(metric))
        return 0;
    bool has_tasks = !selection->query->skips_task_waits && !selection->query->all_metrics;
    unsigned waits = has_tasks ? WAIT_EVENTS | TASK_WAIT_EVENTS : WAIT_EVENTS;
    if (metric == METRIC_WALL)
        return CPU_EVENTS | waits;
    return metric == METRIC_WAIT ? waits : CPU_EVENTS;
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

// Tasks overlap, so unlike threads they can have more time than a sum of nanoseconds holds. This is 146
// years, which 100,000 tasks reach in 13 hours.
#define MOST_TASK_WAIT_NS (INT64_C(1) << 62)

struct limited_visitor {
    selection_visitor *visit;
    void *context;
    int64_t sum_ns;
};

static void visit_within_limit(void *context, const struct event *event, enum event_kind kind)
{
    struct limited_visitor *limited = context;
    if (limited->sum_ns > MOST_TASK_WAIT_NS)
        return;
    limited->sum_ns += event->value;
    limited->visit(limited->context, event, kind);
}

bool selection_scan(struct selection *selection, unsigned kinds, selection_visitor *visit, void *context,
                    struct error *err)
{
    struct limited_visitor limited = {visit, context, 0};
    struct scan of_threads = {selection, visit, context, 0};
    struct scan of_tasks = {selection, visit_within_limit, &limited, 0};
    if (!scan_kinds(of_threads, kinds & ~(unsigned)TASK_WAIT_EVENTS, visit_if_selected, err) ||
        !scan_kinds(of_tasks, kinds & TASK_WAIT_EVENTS, visit_if_selected, err))
        return false;
    return limited.sum_ns <= MOST_TASK_WAIT_NS ||
           error_set(err, "the time of the suspended tasks adds up to over 146 years, which is more than "
                          "plait can sum; choose a part with --time or --filter");
}

bool selection_scan_whole(struct selection *selection, unsigned kinds, selection_visitor *visit,
                          void *context, struct error *err)
{
    return scan_kinds((struct scan){selection, visit, context, 0}, kinds, visit_whole, err);
}

struct range_scan {
    const struct selection *selection;
    range_visitor *visit;
    struct like_ranges_visitor of_like; // for selection_scan_like_ranges; its context is also that of `visit`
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
    struct range_scan scan = {selection, visit, .of_like.context = context};
    return range_filter_learn_nesting(&selection->range_filter, err) &&
           result_scan_ranges(selection->result, EVENT_RANGE, selection->from_ns, selection->to_ns,
                              visit_range_if_selected, &scan, err);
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

bool selection_is_effective(const struct selection *selection, const struct event *event)
{
    return !(selection_stack_traits(selection, event) & (STACK_SPINS | STACK_IS_OVERHEAD));
}

bool selection_waits_for_mpi(const struct selection *selection, const struct event *event)
{
    return selection_stack_traits(selection, event) & STACK_WAITS_FOR_MPI;
}

int64_t selection_recorded_ns(const struct selection *selection, int64_t from_ns, int64_t to_ns)
{
    from_ns = MAX(from_ns, selection->from_ns);
    to_ns = MIN(to_ns, selection->to_ns);
    return to_ns > from_ns ? to_ns - from_ns - spans_overlap_ns(&selection->pauses, from_ns, to_ns) : 0;
}

static bool set_span(struct selection *selection, struct error *err)
{
    const struct result *result = selection->result;
    if (!query_time_span(selection->query, result->start_unix_ns, &selection->from_ns, &selection->to_ns,
                         err))
        return false;
    if (result->kept_from_ns && selection->to_ns <= result->kept_from_ns)
        return error_set(err, "that span was discarded: --keep-last kept what came after %.3f s",
                         (double)result->kept_from_ns / 1e9);
    selection->allocated_from_ns = selection->from_ns;
    selection->from_ns = MAX(selection->from_ns, result->kept_from_ns);
    selection->to_ns = MAX(selection->to_ns, selection->from_ns);

    struct totals *totals = &selection->totals;
    totals->from_ns = MIN(selection->from_ns, result->elapsed_ns);
    totals->to_ns = MIN(selection->to_ns, result->elapsed_ns);
    vec_each (pause, &result->pauses)
        spans_add(&selection->pauses, 0, pause->start_ns, MAX(pause->end_ns, pause->start_ns), 0);
    spans_merge(&selection->pauses);
    totals->paused_ns = spans_overlap_ns(&selection->pauses, totals->from_ns, totals->to_ns);
    return true;
}

static bool check_metric_was_recorded(const struct selection *selection, struct error *err)
{
    enum metric metric = selection->query->metric;
    if (selection_kinds_of_metric(selection) & WAIT_EVENTS)
        return selection_needs_waits(selection, err);
    return !metric_is_bytes(metric) || metric == METRIC_RSS || selection_needs_memory(selection, err);
}

bool selection_init(struct selection *selection, struct result *result, const struct query *query,
                    struct error *err)
{
    *selection =
        (struct selection){.result = result, .query = query, .filtered_keys = query_filtered_keys(query)};
    selection->changes_events = query->range_frames || selection->filtered_keys & 1U << KEY_DURING;
    if (!set_span(selection, err) || !check_metric_was_recorded(selection, err))
        return false;
    frame_expander_init(&selection->expander, result, query->no_inline);
    selection->expander.shown = query->shown_stacks;
    stack_traits_find(&selection->expander, &selection->stack_traits);
    return range_filter_init(&selection->range_filter, result, query, err) &&
           groups_init(&selection->groups, &selection->range_filter, &selection->expander, err) &&
           buckets_fill(selection, err);
}

void selection_fini(struct selection *selection)
{
    vec_fini(&selection->buckets);
    vec_fini(&selection->heap_buckets);
    vec_fini(&selection->costs);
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
    if (selection->query->all_metrics)
        frames_drop_kind_of_time(&selection->expander, &selection->frames);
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
        bool is_better;
        if (innermost)
            is_better = function->kind == FRAME_PYTHON &&
                        frame_function(selection->result, innermost)->kind != FRAME_PYTHON;
        else
            is_better = function->kind != FRAME_MARKER;
        if (is_better)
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
