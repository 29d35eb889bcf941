// Applies --filter KEY=PATTERN and KEY!=PATTERN to threads and frames. For each key that has filters, one of
// its patterns must match, and none of its negated patterns may. range_filter.h has the filters on NVTX
// ranges.
#pragma once
#include "analysis/engine/frames.h"

// The value of one of a thread's keys: a text, or else a number, which may be RESULT_ABSENT.
struct thread_key {
    const char *text;
    int64_t number;
};

struct thread_key filter_thread_key(const struct result *result, thread_id thread, enum key key);

bool filter_keeps_thread(const struct query *query, const struct result *result, thread_id thread);
// A key matches if any of the frames does.
bool filter_keeps_frames(const struct query *query, const struct result *result, const frame_vec *frames);
// `task` is its name, or NULL outside any task.
bool filter_keeps_task(const struct query *query, const char *task);
// Custom filters are on the keys of VTune's reports, such as "class". They see only the one frame, and the
// thread and the open ranges that `of` names.
bool filter_keeps_custom(const custom_filter_vec *filters, struct result *result, const struct cost_key *of,
                         const struct result_frame *frame);
