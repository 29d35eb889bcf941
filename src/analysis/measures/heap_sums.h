// The figures of a set of heap blocks, such as those of one stack. All of them can be added up over sets.
#pragma once
#include <math.h>

#include "analysis/engine/query.h"
#include "common/base/numbers.h"
#include "store/file/model.h"

// A size that may be estimated from sampled allocations. The spread is its variance divided by the sampling
// interval, and is 0 for an exact size.
struct estimate {
    int64_t bytes, spread;
};

struct heap_sums {
    struct estimate allocated;
    struct estimate peak;      // held at the moment of the heap's peak
    struct estimate live;      // still held at the end, counting only processes that lived at one time
    struct estimate touched;   // as `peak`, but of the heap without the pages that were never used
    struct estimate unfreed;   // still held at the end, by any process
    int64_t unfreed_untouched; // the bytes of `unfreed` that were never used
    int64_t freed;
    int64_t short_lived; // bytes that were allocated, and freed within about 20 ms
    int64_t count;       // of allocations, times HEAP_COUNT_UNIT
};

static inline void estimate_add(struct estimate *sum, struct estimate more)
{
    sum->bytes += more.bytes;
    sum->spread += more.spread;
}

// Three standard errors.
static inline int64_t estimate_error(struct estimate estimate, int64_t interval)
{
    return llround(3 * sqrt((double)MAX(estimate.spread, 0) * (double)interval));
}

static inline void heap_sums_add(struct heap_sums *sum, const struct heap_sums *more)
{
    estimate_add(&sum->allocated, more->allocated);
    estimate_add(&sum->peak, more->peak);
    estimate_add(&sum->live, more->live);
    estimate_add(&sum->touched, more->touched);
    estimate_add(&sum->unfreed, more->unfreed);
    sum->unfreed_untouched += more->unfreed_untouched;
    sum->freed += more->freed;
    sum->short_lived += more->short_lived;
    sum->count += more->count;
}

static inline int64_t heap_sums_allocations(const struct heap_sums *sums)
{
    return (sums->count + HEAP_COUNT_UNIT / 2) / HEAP_COUNT_UNIT;
}

static inline struct estimate heap_sums_of(const struct heap_sums *sums, enum metric metric)
{
    return metric == METRIC_ALLOCATED ? sums->allocated
           : metric == METRIC_LIVE    ? sums->live
           : metric == METRIC_TOUCHED ? sums->touched
                                      : sums->peak;
}

// Whether so much of some blocks was never used that their size would mislead.
static inline bool heap_untouched_matters(int64_t bytes, int64_t touched_bytes)
{
    return bytes - touched_bytes >= MAX(bytes / 10, INT64_C(32) << 20);
}
