// Turns the values of one process's NVTX and ITT counters into events. A group of counters becomes one
// counter for each member, named GROUP.MEMBER. A counter's scope, such as its thread, is stored as the
// category of its "label", the row of the result that has its name. `definitions` has the counters and
// schemas that the program has registered, and `log` the labels and the way to the result.
#pragma once
#include <sys/types.h>

#include "record/ranges/definitions.h"
#include "record/ranges/range_log.h"

struct counter_sum {
    double value;
    int64_t time_ns;
};

// All zeros at first.
struct counters {
    struct idmap by_label;        // by a label's hash: the position in `sums`, from 1
    VEC(struct counter_sum) sums; // the running totals of counters that can be given as differences
};

// `thread` is the result's id for count->tid.
void counters_add(struct counters *counters, struct range_log *log, const struct definitions *definitions,
                  pid_t pid, thread_id thread, const struct wire_count *count, const unsigned char *values,
                  size_t size);
void counters_fini(struct counters *counters);
