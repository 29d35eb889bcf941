// Applies --filter: any of a key's patterns may match, none of its negated ones, and so for every key.
#pragma once
#include "analysis/engine/frames.h"

// What the filters so far say about one thing. All zeros at first.
struct verdict {
    unsigned wanted, matched; // sets of keys
    bool excluded;
};

void verdict_add(struct verdict *verdict, unsigned key, bool negated, bool matches);

static inline bool verdict_keeps(const struct verdict *verdict)
{
    return !verdict->excluded && verdict->matched == verdict->wanted;
}

// The value of one of a thread's keys: a text, or else a number, which may be RESULT_ABSENT.
struct thread_key {
    const char *text;
    int64_t number;
};

struct thread_key filter_thread_key(const struct result *result, thread_id thread, enum key key);

bool filter_keeps_thread(const struct query *query, const struct result *result, thread_id thread);
// A key matches if any of the frames does.
bool filter_keeps_frames(const struct query *query, const struct result *result, const frame_vec *frames);
