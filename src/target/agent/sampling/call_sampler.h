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
    if (self) {
        self->call_clock.caller_sp = 0;
        self->call_clock.has_user_work = false;
    }
}

// The thread has slept, or has waited for a CPU. `cpu_ns` is its CPU clock now. SIGNAL-SAFE.
void call_sampler_on_wake(struct agent_thread *self, int64_t cpu_ns);

// Makes a call for its wrapper, and samples it. The sampler must be on. errno is as the call leaves it.
long call_sampler_call(long a, long b, long c, long d, long e, long f,
                       long (*function)(long, long, long, long, long, long));
// The same for a call such as getaddrinfo, which also works in user mode. Its samples stand for all of that.
long call_sampler_call_with_user_work(long a, long b, long c, long d, long e, long f,
                                      long (*function)(long, long, long, long, long, long));

// For a wrapper that would rather jump to `function` than call it, which is cheaper. Fails if an instant may
// come before `until_ticks`, by when the call is expected to be over. The sampler must be on.
__attribute__((always_inline)) static inline bool
call_sampler_begin_tail_call(struct agent_thread *self, uint64_t function, uint64_t until_ticks)
{
    struct call_clock *clock = &self->call_clock;
    if (until_ticks >= clock->earliest_ticks)
        return false;
    clock->tail_called = function;
    clock->caller_sp = (uint64_t)__builtin_dwarf_cfa();
    return true;
}

// Samples such a call if it has lasted until an instant after all. One that was as short as expected can be
// abandoned instead. This keeps errno.
void call_sampler_end_tail_call(struct agent_thread *self, uint64_t start_ticks, uint64_t end_ticks);

// Whether a signal that interrupted the thread with these registers is to be ignored. SIGNAL-SAFE.
bool call_sampler_covers(struct agent_thread *self, const struct arch_registers *registers);
