// What the user asks of a result (a recorded profile): which events to keep, how to group them, and which
// frames to show.
#pragma once
#include "analysis/engine/custom_keys.h"
#include "common/base/choice.h"
#include "common/base/vec.h"

// The keys of --filter and --group-by.
enum key {
    // Of a frame.
    KEY_FUNCTION,
    KEY_MODULE,
    KEY_FILE,
    KEY_LINE,
    KEY_PACKAGE,
    KEY_KIND,
    // Of the thread.
    KEY_THREAD,
    KEY_TID,
    KEY_PROCESS,
    KEY_PID,
    KEY_RANK,
    KEY_HOST,
    // Of the ranges that are open, which are spans of time that the program marks through NVTX or ITT.
    // `during` is a range that is open on any thread, and `payload` the value attached to a range.
    KEY_RANGE,
    KEY_DOMAIN,
    KEY_DURING,
    KEY_PAYLOAD,
    // The coroutine that an event loop runs. It differs from event to event as ranges do, and is in their
    // set.
    KEY_TASK,
    KEY_COUNT,
};

// Sets of keys, in which bit N stands for the key N.
enum {
    FRAME_KEYS = (1 << KEY_THREAD) - 1,
    THREAD_KEYS = (1 << KEY_RANGE) - (1 << KEY_THREAD),
    RANGE_KEYS = (1 << KEY_COUNT) - (1 << KEY_RANGE),
};

// The choices of --frames.
enum frames_mode {
    FRAMES_MIXED,
    FRAMES_PYTHON,
    FRAMES_USER,
    FRAMES_USER_PLUS_ONE,
    FRAMES_NATIVE,
    FRAMES_ALL,
    FRAMES_MODE_COUNT
};

// The choices of --metric.
enum metric {
    METRIC_CPU,
    METRIC_WALL,
    METRIC_WAIT,
    METRIC_ALLOCATED,
    METRIC_PEAK,    // bytes held when the heap peaked
    METRIC_LIVE,    // bytes not freed by the end
    METRIC_TOUCHED, // as the peak, but without pages that were never used
    METRIC_HEAP,
    METRIC_RSS,
    METRIC_PSS,
    METRIC_FILES, // the part of the PSS that is mapped files
    METRIC_SHARED,
    METRIC_UNTOUCHED,
    METRIC_RESERVED, // address space that is no part of the heap
    METRIC_COPIED,   // pages copied on write after a fork
    METRIC_COUNTER,  // an NVTX counter
    METRIC_COUNT
};

// The metrics without stacks are for the timeline only.
static inline bool metric_has_stacks(enum metric metric)
{
    return metric < METRIC_HEAP;
}

static inline bool metric_is_bytes(enum metric metric)
{
    return metric >= METRIC_ALLOCATED && metric < METRIC_COUNTER;
}

extern const char *const key_names[KEY_COUNT];
extern const char *const frames_mode_names[FRAMES_MODE_COUNT];
extern const char *const metric_names[METRIC_COUNT];
extern const char *const frame_kind_names[];     // by enum frame_kind
extern const char *const wait_kind_names[];      // by enum wait_kind
extern const char *const task_wait_kind_names[]; // by enum task_wait_kind

struct filter {
    enum key key;
    bool negated;
    const char *pattern;
};

// Which end of a stack the path to a node of a call tree begins at. A single frame can be anywhere.
enum anchor { ANCHOR_ROOT, ANCHOR_LEAF, ANCHOR_ANYWHERE, ANCHOR_COUNT };

// All zeros is the default. It borrows its texts.
struct query {
    VEC(struct filter) filters;
    unsigned group_by;                 // a set of keys
    const char *time_span, *from, *to; // as typed; parsed against the result's start
    enum frames_mode frames;
    bool no_inline, range_frames;
    enum metric metric;
    const char *counter; // for METRIC_COUNTER
    const char *function, *file;
    const char *sort;
    int64_t bin_ns;
    const char *range; // the one that the outliers view is about
    int64_t slowest, slower_than_ns;
    bool skips_task_waits; // the metrics leave out the time for which tasks were suspended

    // For VTune's reports, which show several metrics side by side and have keys of their own.
    bool all_metrics;                 // each bucket (the sum of a stack's events) has every metric
    bool with_range_time;             // the durations of ranges get buckets too
    int64_t bin_count;                // in place of `bin_ns`; CPU time then has a bucket for each bin
    custom_filter_vec custom_filters; // on VTune's keys; they drop buckets, but not from the totals

    // For the web viewer, which asks for a little at a time.
    uint64_t node; // trees have only what is below it, and stacks those that pass through it; see nodes.h
    enum anchor anchor;
    const char *through, *through_file; // keeps only the stacks with such a function; both may be NULL
    int64_t levels;                     // of a tree; 0 for all
    bool skips_ranges;                  // the summary leaves out its findings about ranges
    bool skips_sums;                    // times are not summed, into buckets or into totals
    struct shown_stacks *shown_stacks;  // a cache of expanded stacks, or NULL; see frames.h
};

// "KEY=VALUE" or "KEY!=VALUE"
MUST_USE bool query_add_filter(struct query *query, const char *text, struct error *err);
// "KEY,KEY"
MUST_USE bool query_add_groups(struct query *query, const char *text, struct error *err);
// "cpu", or "counter:NAME"
MUST_USE bool query_set_metric(struct query *query, const char *text, struct error *err);
// The keys that have a filter, as a set.
unsigned query_filtered_keys(const struct query *query);
// The span asked for, in the result's time; without one, from 0 to INT64_MAX.
MUST_USE bool query_time_span(const struct query *query, int64_t start_unix_ns, int64_t *from_ns,
                              int64_t *to_ns, struct error *err);
void query_fini(struct query *query);

// A path also matches by any of its ends: "train.py", "src/*.py".
bool query_path_matches(const char *pattern, const char *path);
