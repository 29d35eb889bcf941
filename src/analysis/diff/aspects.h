// Each of these adds one result's sums, with their variances, to a comparison.
#pragma once
#include "analysis/diff/comparison.h"

// The query's metric: the whole, and with BY_FUNCTION or BY_TREE among `aspects` those.
MUST_USE bool aspects_add_stacks(struct comparison *comparison, enum side side, unsigned aspects,
                                 struct error *err);
// After both results' stacks, since what a result lacks is uncertain there too.
void aspects_add_edges(struct comparison *comparison, enum side side);
MUST_USE bool aspects_add_ranges(struct comparison *comparison, enum side side, struct error *err);
// After both results' ranges. It may lessen their variances.
MUST_USE bool aspects_pair_ranges(struct comparison *comparison, struct error *err);
MUST_USE bool aspects_add_waits(struct comparison *comparison, enum side side, struct error *err);
void aspects_add_memory(struct comparison *comparison, enum side side);

// Durations that were timed, not sampled. All zeros at first.
struct timings {
    double count, sum, squares, longest;
    double sampling_variance; // of those that stand for others
};

void timings_add(struct timings *timings, const struct timings *more);
struct timings timings_of_wait(const struct result *result, const struct event *wait);
// How their sum would vary if the same run were made again, as far as one run can tell.
double timings_variance(const struct timings *timings, const struct result *result);
