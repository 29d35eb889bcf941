// Samples the CPU time of wrapped calls, such as read and stat, without a signal.
//
// Only the kernel's tick can sample a thread in the kernel, and it is unfair to one that wakes in step with
// it. So for a while after each sleep the wrappers do that work. Samples are due at random instants on the
// thread's CPU clock. If one falls within a call, the wrapper takes it as the call returns, and the signals
// that come during calls are ignored in exchange.
//
// Reading the CPU clock takes a system call. That clock cannot run faster than the processor's counter, so it
// is read only once the counter says that an instant may have come.
#pragma once
#include "target/agent/core/thread.h"

static inline bool call_sampler_is_on(const struct agent_thread *self)
{
    return self->call_clock.until_cpu_ns != 0;
}

// These two accept NULL. A signal handler that jumps out of a call must abandon it, or signals stay ignored.
static inline bool call_sampler_is_in_call(const struct agent_thread *self)
{
    return self && self->call_clock.caller_sp != 0;
}

static inline void call_sampler_abandon_call(struct agent_thread *self)
{
    if (self)
        self->call_clock.caller_sp = 0;
}

// The thread has slept. `cpu_ns` is its CPU clock now.
void call_sampler_on_wake(struct agent_thread *self, int64_t cpu_ns);

// Makes a call for its wrapper, and samples it. The sampler must be on. errno is as the call leaves it.
long call_sampler_call(long a, long b, long c, long d, long e, long f,
                       long (*function)(long, long, long, long, long, long));

// Whether a signal that interrupted the thread at this stack pointer is to be ignored. SIGNAL-SAFE.
bool call_sampler_covers(struct agent_thread *self, uint64_t sp);
