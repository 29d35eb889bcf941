// Puts a job that runs on a worker thread into the ranges (spans of time that the program marks) that were
// open where it was submitted. Those are "lent" to the worker.
//
// A job stays in such a range even after its end. But a result finds a range's instance, and so its payload,
// by the owner and the time, which would then lead to a later instance. So a range that has ended gets an
// owner without any instances: a task that stands for nothing else.
#pragma once
#include "record/ranges/range_streams.h"

// Sets `out` to the ranges that a thread is in at this place, from the outermost, with those that are lent to
// it. `python_context` is as in a wire_sample.
void lent_ranges_list(struct range_streams *streams, pid_t tid, struct wire_place place,
                      uint64_t python_context, lent_range_vec *out);
// `ranges` may be NULL, and must last until the next call for this thread.
void lent_ranges_set(struct range_streams *streams, pid_t tid, const lent_range_vec *ranges);
void lent_ranges_take_all_back(struct range_streams *streams);
// The id of the list of the ranges that are lent to a thread, inside those of `outer`, for its event at this
// time on CLOCK_MONOTONIC.
context_id lent_ranges_context(struct range_streams *streams, const struct range_stream *worker,
                               int64_t time_ns, context_id outer);
