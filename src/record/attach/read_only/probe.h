// A *probe* gets the registers and the native stack of a running thread, through a perf event that fires once
// the thread has run for a few more microseconds. The kernel copies them in its timer interrupt, and sends no
// signal.
#pragma once
#include <sys/types.h>

#include "common/arch/arch.h"
#include "common/base/clock.h"

#define PROBE_PERIOD_NS (20 * MICROSECOND)

// In which modes of a thread the event may fire. In the kernel it gives the registers of the system call.
enum probe_reach { PROBE_NOWHERE, PROBE_USER_MODE, PROBE_BOTH_MODES };

// All zeros while it is closed.
struct probe {
    struct perf_event_mmap_page *ring;
    int fd;
    int64_t count_before_ns; // the event's count when it was last started
};

struct probe_sample {
    struct arch_registers registers;
    int64_t after_ns; // how long the thread had run since the probe was started
    size_t stack_size;
    unsigned char stack[60 << 10]; // from the stack pointer
};

// In which modes this process is permitted to probe. Sets errno for PROBE_NOWHERE, to ERANGE if the kernel's
// highest rate of samples is too low.
enum probe_reach probe_find_reach(void);

// Sets errno if it fails.
bool probe_open(struct probe *probe, pid_t tid, enum probe_reach reach);
void probe_close(struct probe *probe);

// The descriptor becomes readable when the event has fired. It goes on firing until it is stopped.
void probe_start(struct probe *probe);
void probe_stop(struct probe *probe);
// Fails until the event has fired.
bool probe_take(struct probe *probe, struct probe_sample *out);
// How long the thread has run since the start.
int64_t probe_run_ns(const struct probe *probe);
