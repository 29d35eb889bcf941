// How many CPUs did effective work over time, and how many threads wanted one.
#pragma once
#include "analysis/engine/bins.h"
#include "analysis/engine/selection.h"

struct utilization_bin {
    int64_t recorded_ns; // its width, less pauses
    int64_t effective_ns, cpu_ns, runnable_ns;
};

struct utilization {
    struct bins bins;
    struct utilization_bin *at;
    int64_t cpus;
};

// Of all threads, whatever the filters say, and without runnable time.
MUST_USE bool utilization_of_all(struct selection *selection, struct utilization *out, struct error *err);
MUST_USE bool utilization_of_selected(struct selection *selection, struct utilization *out,
                                      struct error *err);
void utilization_fini(struct utilization *utilization);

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
// The times at which fewer than so many CPUs did effective work, merged.
void utilization_find_below(const struct utilization *utilization, double cpus, span_set *out);
