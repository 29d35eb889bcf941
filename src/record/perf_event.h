// Samples faster than the kernel's tick, which is as fast as a CPU timer goes.
//
// The recorder opens a task-clock event on the program's thread and has it raise SIGURG there, so
// the program holds no descriptor, and the signals end with the recorder. The event counts user mode
// only: one that also fires in the kernel interrupts system calls.
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"

// The shortest period that the kernel would not throttle. Fails if perf events are not permitted.
MUST_USE bool perf_event_shortest_period(int64_t *period_ns, struct error *err);

// Signals `tid` until the returned descriptor is closed; -1 on failure.
int perf_event_start(pid_t tid, int64_t period_ns);
