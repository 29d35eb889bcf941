// The views. Each fills an empty table from a selection, in its own default order.
// docs/commands.md gives their rows and fields.
#pragma once
#include "analysis/engine/selection.h"

typedef bool view_builder(struct selection *selection, struct table *out, struct error *err);

MUST_USE view_builder view_summary, view_hotspots, view_top_down, view_bottom_up, view_callers, view_stacks,
    view_source, view_timeline, view_ranges, view_events, view_outliers, view_threads, view_waits, view_gil,
    view_utilization, view_memory, view_vectors, view_ranks;

// The timeline, for METRIC_COUNTER.
MUST_USE view_builder view_counters;
// For the viewer only.
MUST_USE view_builder view_durations;
// The sum of the stacks that lead through the query's `through`.
MUST_USE view_builder view_matches;
