// Lays out the selection (the recorded events that the user's filters keep) over time, for the formats of
// trace viewers. A track is one line of the picture. A slice is a bar on a track: a function call, a wait, or
// a range, which is a span of time that the program marks through NVTX or ITT.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

struct track {
    uint32_t id;     // from 1
    uint32_t parent; // 0 for the track of a process
    int64_t pid, tid;
    const char *name;
    const char *thread; // the name of the thread that the track belongs to, if any
    enum { TRACK_PROCESS, TRACK_THREAD, TRACK_SLICES, TRACK_COUNTER } kind;
    uint32_t row; // tracks whose slices nest in each other may share a row, which has the first one's id
};

struct trace_argument {
    const char *name; // NULL ends a list
    const char *text; // NULL for a number
    int64_t number;
};

struct trace_event {
    const struct track *track;
    enum { TRACE_SLICE, TRACE_BEGIN, TRACE_END, TRACE_INSTANT, TRACE_VALUE } kind;
    int64_t time_ns, duration_ns;
    const char *name, *category; // NULL for TRACE_END
    double value;
    struct trace_argument arguments[5];
};

struct trace_format {
    void (*add_track)(buffer *out, const struct track *track);
    // A track's events come in the order of their times.
    void (*add_event)(buffer *out, const struct trace_event *event);
};

MUST_USE bool trace_write(struct selection *selection, const struct trace_format *format,
                          struct outlet *outlet, struct error *err);
