// Samples a thread's user mode by its own CPU time, at moments that have nothing to do with the kernel's
// tick.
//
// The recorder (plait's own process) opens a task-clock event on the program's thread and has it raise SIGURG
// there, so the program holds no descriptor, and the signals end with the recorder. The event counts user
// mode only: one that also fires in the kernel interrupts system calls.
//
// An event has a fixed period, which could fall into step with a loop. So it is replaced from time to time by
// one with another period. The new one runs silently for a while first, because its first
// signals would come at a fixed distance from the end of the sleep in which it was opened.
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

struct perf_event {
    int fd; // -1 for none
    int64_t period_ns;
    int64_t since_ns; // on CLOCK_MONOTONIC: when it was opened, and later when it began to raise signals
};

struct perf_sampler {
    struct perf_event current, next;
    int64_t earlier_period_ns; // of the event before the current one
    int samples_since_change;
    uint32_t place_in_range; // where the latest period lies between the shortest and the longest
};

#define PERF_SAMPLER_NONE ((struct perf_sampler){.current.fd = -1, .next.fd = -1})

// The shortest interval that the kernel would not throttle. Fails if perf events are not permitted.
MUST_USE bool perf_event_shortest_period(int64_t *interval_ns, struct error *err);

// Sets errno if it fails.
bool perf_sampler_start(struct perf_sampler *sampler, pid_t tid, int64_t interval_ns);
void perf_sampler_stop(struct perf_sampler *sampler);
// Call it for each sample of the thread, from whatever source. The time is on CLOCK_MONOTONIC.
void perf_sampler_see_sample(struct perf_sampler *sampler, pid_t tid, int64_t interval_ns, int64_t time_ns);
// The period of the event that raised a signal at this time; 0 if there was none.
int64_t perf_sampler_period_at(const struct perf_sampler *sampler, int64_t time_ns);
