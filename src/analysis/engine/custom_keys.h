// Keys to filter and group by that are not among those of --filter and --group-by, such as VTune's "class".
// Whoever makes the query numbers them, and supplies the functions that read their values.
#pragma once
#include "analysis/engine/cost.h"
#include "common/base/vec.h"

struct result;
struct result_frame;

enum { MOST_CUSTOM_KEYS = 20 };

// Returns the key's value for a bucket (the sum of the events with one stack and one cost_key) and one frame
// of its stack. Equal texts are equal pointers.
typedef const char *custom_key_reader(unsigned key, struct result *result, const struct cost_key *of,
                                      const struct result_frame *frame);

struct custom_filter {
    unsigned key;
    custom_key_reader *read;
    enum filter_subject {
        FILTER_OF_FRAME, // does not apply to the duration of an NVTX range, which has no frame
        FILTER_OF_THREAD,
        FILTER_OF_RANGE, // matches if any of the open ranges does
    } subject;
    bool negated;
    const char *pattern;
};
typedef VEC(struct custom_filter) custom_filter_vec;

// A group's value for each key, or NULL. Equal texts are equal pointers. Has no padding.
struct group_texts {
    const char *of[MOST_CUSTOM_KEYS];
};

// Says which group a bucket belongs to.
struct group_namer {
    // Fills `out`, which is all zeros, or returns false for a bucket that is in no group.
    bool (*name)(const void *context, struct result *result, const struct cost_key *of,
                 const struct result_frame *leaf, struct group_texts *out);
    const void *context;
};
