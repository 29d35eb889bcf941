// How long a whole run had to wait for CPUs, whatever the user's filters say.
#pragma once
#include "analysis/engine/selection.h"

struct machine_load {
    double cpu_ns, queued_ns; // the second is time in the scheduler's queue; 0 in a result without waits
};

bool machine_load_measure(struct selection *selection, struct machine_load *out, struct error *err);

// How many times longer than its CPU time a piece of work took, on average.
static inline double machine_load_slowdown(const struct machine_load *load)
{
    return load->cpu_ns > 0 ? 1 + load->queued_ns / load->cpu_ns : 1;
}
