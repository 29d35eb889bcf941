// The parts of `plait diff`, which compares two recorded profiles (results), its two sides. Each of these
// functions adds one side's sums, with their variances, to a comparison. An aspect is one way to compare,
// such as by function or by wait.
#pragma once
#include "analysis/diff/comparison.h"

// Sums the query's metric: for the whole, and by function or as a tree if `aspects` has those.
MUST_USE bool aspects_add_stacks(struct comparison *comparison, enum side side, unsigned aspects,
                                 struct error *err);
// Adds the uncertainty of a run's ends and of its unsampled time. It must follow both results' stacks, since
// a function that only the other result has is uncertain in this one too.
void aspects_add_run_uncertainty(struct comparison *comparison, enum side side);
MUST_USE bool aspects_add_ranges(struct comparison *comparison, enum side side, struct error *err);
// Compares NVTX ranges run by run, which may lessen their variances. It must follow both results' ranges.
MUST_USE bool aspects_pair_ranges(struct comparison *comparison, struct error *err);
MUST_USE bool aspects_add_waits(struct comparison *comparison, enum side side, struct error *err);
// Adds both sides' suspended tasks to the waits, in rows of their own.
MUST_USE bool aspects_add_task_waits(struct comparison *comparison, struct error *err);
void aspects_add_memory(struct comparison *comparison, enum side side);

// Durations that were timed, not sampled. All zeros at first.
struct timings {
    double count, sum, squares, longest;
    double sampling_variance; // of the durations that were estimated from a sample
};

void timings_add(struct timings *timings, const struct timings *more);
struct timings timings_of_wait(const struct result *result, const struct event *wait);
// How their sum would vary if the same run were made again, as far as one run can tell.
double timings_variance(const struct timings *timings, const struct result *result);
