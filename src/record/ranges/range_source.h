// The source of ranges, marks and counters, which a program reports through NVTX or ITT. A range is a named
// span of time, and a mark a named moment. A source is a table of callbacks, which are called as the
// processes' ring buffers are read ("drained") in rounds. The range_log is what all processes share, and
// range_streams reads the ranges of one.
#pragma once
#include "record/core/process.h"
#include "record/ranges/range_streams.h"

extern struct event_source range_source;

static inline struct range_log *ranges_of_recording(const struct recording *recording)
{
    return recording->states.of[range_source.index];
}

static inline struct range_streams *ranges_of_process(const struct process *process)
{
    return process->states.of[range_source.index];
}

// Adds a mark for `plait control mark`, even during a pause.
void range_source_put_mark(struct recording *recording, const char *text, int64_t time_ns);
