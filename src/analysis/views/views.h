// The list of views, each of which makes one kind of report as a table. docs/commands.md gives their rows and
// fields.
#pragma once
#include "analysis/views/view.h"

// The views of `plait report`, in the order of its help.
#define EACH_VIEW(ROW) \
    ROW(summary_view) \
    ROW(hotspots_view) \
    ROW(top_down_view) \
    ROW(bottom_up_view) \
    ROW(callers_view) \
    ROW(stacks_view) \
    ROW(source_view) \
    ROW(timeline_view) \
    ROW(ranges_view) \
    ROW(events_view) \
    ROW(outliers_view) \
    ROW(threads_view) \
    ROW(waits_view) \
    ROW(tasks_view) \
    ROW(gil_view) \
    ROW(memory_view) \
    ROW(utilization_view) \
    ROW(vectors_view) \
    ROW(ranks_view)

#define DECLARE_VIEW(symbol) extern const struct view symbol;
EACH_VIEW(DECLARE_VIEW)

// Only the web viewer asks for these.
extern const struct view durations_view, matches_view;

extern const struct view *const views[];
extern const size_t view_count;

// Finds a view of `plait report`. NULL if there is none; `err` then suggests a name.
const struct view *view_find(const char *name, struct error *err);
