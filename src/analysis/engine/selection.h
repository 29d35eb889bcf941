// A selection is the events of a result (a recorded profile) that a query keeps, summed into buckets by stack
// and group. Every view of `plait report` starts from one.
//
// The groups are those of --group-by. They are numbered from 0, the largest in the query's metric first.
// An idle wait is one of a thread that has nothing to do, such as a pool's worker between tasks.
//
// A range is a span of time that the program marks through NVTX or ITT, and a mark is an instant. In a pause,
// the program had switched recording off.
#pragma once
#include "analysis/engine/groups.h"
#include "analysis/engine/stack_facts.h"
#include "analysis/engine/stack_traits.h"
#include "analysis/measures/heap_sums.h"

// A bucket's value in every metric, and what it was spent on, if the query asks for all metrics.
struct bucket_cost {
    struct cost_key key;
    struct cost cost;
};

// The sum of the events that have one stack and are in one group.
struct bucket {
    group_id group;
    stack_id stack;
    int64_t value, samples;
    int64_t idle;                          // the part of the value that is idle waits
    int64_t arithmetic[ARITHMETIC_BITS];   // the parts of the value in vector and in scalar code
    const struct bucket_cost *all_metrics; // NULL unless the query asks for all metrics
};
typedef VEC(struct bucket) bucket_vec;

// The same for allocations, in every metric of the heap at once.
struct heap_bucket {
    group_id group;
    stack_id stack;
    struct heap_sums sums;
};

struct totals {
    int64_t from_ns, to_ns; // the span, cut to the recording
    int64_t cpu_ns, wait_ns, samples;
    int64_t value, idle_ns;       // of the metric
    int64_t task_wait_ns;         // the part of that value for which tasks were suspended
    int64_t spin_ns, overhead_ns; // CPU time spent in busy waiting, and in managing thread pools
    int64_t mpi_wait_ns;          // the part of the spinning that is inside MPI
    int64_t unsampled_ns, unwind_failed_ns, paused_ns;
    int64_t processes, threads;
    struct cost cost; // of the buckets, if the query asks for all metrics
    struct heap_sums heap;
    int64_t peak_ns, whole_peak_bytes;       // when the heap of the selected processes peaked, and how high
    int64_t touched_ns, whole_touched_bytes; // the same for the heap without its untouched pages
};

struct selection {
    struct result *result;
    const struct query *query;
    struct frame_expander expander;
    struct totals totals;
    bucket_vec buckets;
    VEC(struct bucket_cost) costs; // what the buckets point to
    VEC(struct heap_bucket) heap_buckets;
    bool *counts_as_live;        // by process: whether its unfreed blocks count as live; NULL if all do
    struct estimate live_in_all; // the live bytes of those processes, whatever their groups
    struct groups groups;
    bool may_join_rows; // a person will read the table, so a view may join similar rows
    size_t rows_wanted; // a view with very many rows may leave out the rest; 0 for all

    int64_t from_ns, to_ns;    // as asked, less what --keep-last discarded
    int64_t allocated_from_ns; // the start as asked, for allocations: --keep-last spares live blocks
    unsigned filtered_keys;    // the set of keys that have a filter
    bool changes_events;       // selection_keeps may change an event's value or stack
    span_set pauses;
    struct range_filter range_filter;
    VEC(char) stack_verdicts; // by stack: whether the filters keep it
    stack_trait_vec stack_traits;
    struct stack_facts_cache facts_cache;
    struct idmap label_places;  // by frame: the index into `label_hashes`, plus one
    VEC(uint64_t) label_hashes; // a cache for nodes.c
    frame_vec frames;           // what selection_frames returns
};

MUST_USE bool selection_init(struct selection *selection, struct result *result, const struct query *query,
                             struct error *err);
void selection_fini(struct selection *selection);

// Sets of kinds of events. A tail and unsampled time are CPU time that has no sample of its own.
enum {
    CPU_EVENTS = 1 << EVENT_SAMPLE | 1 << EVENT_TAIL | 1 << EVENT_UNSAMPLED,
    WAIT_EVENTS = 1 << EVENT_WAIT,          // of threads
    TASK_WAIT_EVENTS = 1 << EVENT_TASK_WAIT // they overlap with each other, and with the two above
};

// The kinds of event that the query's metric sums; none for a metric of the heap.
unsigned selection_kinds_of_metric(const struct selection *selection);
// These fail, and say what to do, if the recording has no waits, or no allocations.
MUST_USE bool selection_needs_waits(const struct selection *selection, struct error *err);

MUST_USE bool selection_needs_memory(const struct selection *selection, struct error *err);

typedef void selection_visitor(void *context, const struct event *event, enum event_kind kind);

// Applies all filters but the span of time. It may change the event's value, and for --range-frames it adds
// the open ranges to the event's stack.
bool selection_keeps(struct selection *selection, struct event *event);
// Goes through the selected events of some kinds. For a wait, the event can be cast to a wait_event. Events
// that reach beyond the span are cut to it. This fails if the tasks' waits are too long to be summed.
MUST_USE bool selection_scan(struct selection *selection, unsigned kinds, selection_visitor *visit,
                             void *context, struct error *err);
// Does the same for one event.
void selection_offer(struct selection *selection, const struct event *event, enum event_kind kind,
                     selection_visitor *visit, void *context);

// Goes through the selected ranges and marks. One that reaches into the span is kept whole.
MUST_USE bool selection_scan_ranges(struct selection *selection, range_visitor *visit, void *context,
                                    struct error *err);

// The same, but faster for the viewer: instances that differ only in their start may come as one, with a
// count.
MUST_USE bool selection_scan_like_ranges(struct selection *selection, struct like_ranges_visitor visitor,
                                         struct error *err);

// As selection_scan, without the filters, and without cutting events to the span.
MUST_USE bool selection_scan_whole(struct selection *selection, unsigned kinds, selection_visitor *visit,
                                   void *context, struct error *err);

static inline struct stack_facts selection_stack_facts(struct selection *selection, stack_id stack)
{
    return stack_facts_find(&selection->facts_cache, &selection->expander, stack);
}

// A set of enum stack_trait.
static inline unsigned selection_stack_traits(const struct selection *selection, const struct event *event)
{
    return selection->stack_traits.at[frames_stored_stack(&selection->expander, (stack_id)event->stack)];
}

static inline enum column_type selection_value_type(const struct selection *selection)
{
    return metric_is_bytes(selection->query->metric) ? COLUMN_BYTES : COLUMN_SECONDS;
}

bool selection_waits_for_mpi(const struct selection *selection, const struct event *event);
// Whether CPU time is useful work: false for spinning and for a thread pool's overhead.
bool selection_is_effective(const struct selection *selection, const struct event *event);
// How much of that time, cut to the span, was not in a pause.
int64_t selection_recorded_ns(const struct selection *selection, int64_t from_ns, int64_t to_ns);

// A stack as --frames shows it. Valid until the next call.
const frame_vec *selection_frames(struct selection *selection, stack_id stack);

// The last of those frames. Valid until the next call.
static inline const struct result_frame *selection_leaf(struct selection *selection, stack_id stack)
{
    const frame_vec *frames = selection_frames(selection, stack);
    return &frames->at[frames->count - 1];
}

// The innermost frame of the user's own code, or else of Python, or else any. Valid until the next call.
const struct result_frame *selection_user_frame(struct selection *selection, stack_id stack);

// A column for each key of --group-by that is not a frame's, and the internal "group", which joins their
// values.
void selection_add_group_columns(const struct selection *selection, struct table *table);
void selection_put_group(const struct selection *selection, struct table *table, group_id group);
