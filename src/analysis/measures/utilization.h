// CPU utilization over time: how many CPUs did effective work, and how many threads were ready to run.
// Effective work is CPU time without spinning and the overhead of thread pools.
#pragma once
#include "analysis/engine/bins.h"
#include "analysis/engine/selection.h"

struct utilization_bin {
    int64_t recorded_ns; // its width, less the time in which recording was paused
    int64_t effective_ns, cpu_ns, runnable_ns;
};

struct utilization {
    struct bins bins;
    struct utilization_bin *at;
    int64_t cpus;
};

// The first measures all threads, whatever the user's filters say, and leaves `runnable_ns` at 0.
MUST_USE bool utilization_of_all(struct selection *selection, struct utilization *out, struct error *err);
MUST_USE bool utilization_of_selected(struct selection *selection, struct utilization *out,
                                      struct error *err);
void utilization_fini(struct utilization *utilization);

// A time within the bin as a mean number of busy CPUs.
static inline double utilization_in_cpus(const struct utilization_bin *bin, int64_t time_ns)
{
    return bin->recorded_ns ? (double)time_ns / (double)bin->recorded_ns : 0;
}

static inline bool utilization_is_oversubscribed(const struct utilization *utilization,
                                                 const struct utilization_bin *bin)
{
    return utilization_in_cpus(bin, bin->cpu_ns + bin->runnable_ns) > (double)utilization->cpus + 0.5;
}

// For how long more threads wanted a CPU than there are CPUs.
int64_t utilization_oversubscribed_ns(const struct utilization *utilization);
// Adds to `out` the times at which fewer than that many CPUs did effective work.
void utilization_find_below(const struct utilization *utilization, double cpus, span_set *out);
