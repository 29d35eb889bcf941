// Times a call that may block (a "wait"), and sends it to the recorder (the plait process) if it did block.
// Times in ticks are readings of the processor's counter, and a wait's "target" is what it waits for.
//
// A call costs two readings of the counter and some stores. Only a call that took long is examined:
// the kernel then says whether the thread slept, and for how long. A process has a budget of stacks;
// beyond it a short wait is kept with a probability that is proportional to its length, and is scaled up to
// match.
//
// wrapper.h has the macros that make the wrappers, which call this. waiters.h finds who ends a wait.
#pragma once
#include "target/agent/core/thread.h"
#include "target/agent/core/ticks.h"
#include "target/agent/sampling/call_sampler.h"

#define DESCRIPTOR_TARGET(fd) ((struct wire_target){.address = (unsigned)(fd), .object = WIRE_ON_DESCRIPTOR})

struct wait {
    struct agent_thread *self;
    struct wire_target target;
    uint64_t since_ticks;
    bool was_interrupted, has_timed_out;
    bool is_continuation; // it is the second part of one that has been counted
    uint64_t listener;    // for a poll, the inode of a listening socket among its descriptors, or 0
};

// 20 µs: shorter calls are only summed. 0 until the counter's rate is known.
extern _Atomic uint64_t wait_timer_short_ticks;

static inline uint64_t wait_timer_ticks_of_ms(uint64_t milliseconds)
{
    return atomic_load_explicit(&wait_timer_short_ticks, memory_order_relaxed) * 50 * milliseconds;
}

void wait_timer_begin_thread(struct agent_thread *self);
// The same for a thread that was running before the agent (plait's library in the profiled program) was
// injected. Any thread may do the first step, and the thread itself does the second.
void wait_timer_begin_injected(struct agent_thread *thread);
void wait_timer_begin_injected_self(struct agent_thread *self);
void wait_timer_end_thread(struct agent_thread *self);
void wait_timer_forget_all(void);
// How long the scheduler has kept a thread of this process from running.
int64_t wait_timer_run_delay_ns(pid_t tid);

// The calling thread, or NULL unless it records its waits.
static inline struct agent_thread *wait_timer_thread(void)
{
    struct agent_thread *self = this_thread;
    return self && self->waits.slot ? self : NULL;
}

// Shows the wait in the thread's slot, where the recorder can see it while it lasts. A wait in a signal
// handler takes over the slot of the one that it interrupts, and leaves it empty.
__attribute__((always_inline)) static inline void
wait_timer_publish(struct agent_thread *self, struct wire_target target, uint64_t since_ticks)
{
    struct wire_wait_slot *slot = self->waits.slot;
    slot->target.address = target.address;
    slot->target.identity = target.identity;
    slot->target.object = target.object;
    arch_capture_here(&slot->registers);
    atomic_store_explicit(&slot->since_ticks, since_ticks, memory_order_release);
}

// Shows a wait that the program has declared through ITT. It has no registers, since no wrapper stays on the
// stack.
static inline void wait_timer_publish_declared(struct wait_state *state)
{
    state->slot->target =
        (struct wire_target){state->declared.address, state->declared.address, WIRE_ON_DECLARED};
    state->slot->registers.value[ARCH_PC] = 0;
    atomic_store_explicit(&state->slot->since_ticks, state->declared.since_ticks, memory_order_release);
}

// These two keep errno.
void wait_timer_examine(const struct wait *wait, uint64_t ticks);
// Call this before an unlock, or the like, that ends another thread's wait, which began at `since_ticks`. If
// that wait was long enough, it records the caller's stack. Returns whether it did.
bool wait_timer_note_release(struct agent_thread *self, struct wire_target target, uint64_t since_ticks);
// Call this before starting a thread, which may be how a library hands work to its pool. It records the
// caller's stack, as a release of WIRE_ON_THREAD.
void wait_timer_note_thread_start(void);

// Begins a wait. wait_timer_thread() must not be NULL.
__attribute__((always_inline)) static inline struct wait wait_timer_begin(struct wire_target target)
{
    struct wait wait = {.self = this_thread, .target = target, .since_ticks = ticks_now()};
    wait.self->waits.gil.let_go_at = wait.self->waits.gil.ready_at = 0;
    wait_timer_publish(wait.self, target, wait.since_ticks);
    return wait;
}

// The same, but if the interpreter has just released the GIL to make this call, that reading of the counter
// is used again.
__attribute__((always_inline)) static inline struct wait
wait_timer_begin_for_caller(const void *caller, struct wire_target target)
{
    struct gil_state *state = &this_thread->waits.gil;
    struct wait wait = {.self = this_thread,
                        .target = target,
                        .since_ticks = python_has_code_at((uint64_t)caller) ? state->let_go_at : 0};
    state->let_go_at = 0;
    // 1 asks wait_timer_end_at to store the call's end here, for use as the time at which the GIL is asked
    // for.
    state->ready_at = wait.since_ticks != 0;
    wait.since_ticks = wait.since_ticks ? wait.since_ticks : ticks_now();
    wait_timer_publish(wait.self, target, wait.since_ticks);
    return wait;
}

// Returning through a wrapper after a system call costs more than all the timing, since the processor has
// lost its return prediction. So in a run of short calls by the interpreter the wrapper only begins the wait,
// and makes a tail call. The wait is "left open" until the thread asks for the GIL again. Returns whether
// this is such a call. `sampled_function` is the one to be called, or 0 if wrappers may not sample it.
__attribute__((always_inline)) static inline bool wait_timer_leave_open(const void *caller, int fd,
                                                                        uint64_t sampled_function)
{
    enum { A_RUN = 16 };
    struct wait_state *state = &this_thread->waits;
    uint64_t since_ticks = state->gil.let_go_at;
    if (state->short_in_a_row < A_RUN || !since_ticks || !python_has_code_at((uint64_t)caller))
        return false;
    if (call_sampler_is_on(this_thread) && sampled_function &&
        !call_sampler_begin_tail_call(this_thread, sampled_function, since_ticks + wait_timer_short_ticks))
        return false;
    state->gil.let_go_at = 0;
    state->left_open.since_ticks = since_ticks;
    state->left_open.fd = fd;
    state->slot->target = DESCRIPTOR_TARGET(fd);
    state->slot->registers.value[ARCH_PC] = 0;
    atomic_store_explicit(&state->slot->since_ticks, since_ticks, memory_order_release);
    return true;
}

// Fails if the call is long, or completes a sum of short ones that is to be examined.
static inline bool wait_timer_end_if_short(struct wait_state *state, uint64_t ticks)
{
    enum { SHORT_CALLS_TO_A_CHECK = 25 };
    uint64_t short_ticks = atomic_load_explicit(&wait_timer_short_ticks, memory_order_relaxed);
    if (ticks >= short_ticks || state->short_ticks >= SHORT_CALLS_TO_A_CHECK * short_ticks)
        return false;
    atomic_store_explicit(&state->slot->since_ticks, 0, memory_order_relaxed);
    state->short_ticks += ticks;
    state->short_in_a_row++;
    return true;
}

static inline void wait_timer_end_at(const struct wait *wait, uint64_t now_ticks)
{
    struct wait_state *state = &wait->self->waits;
    if (!state->slot) // a handler has forked
        return;
    if (wait_timer_end_if_short(state, now_ticks - wait->since_ticks))
        state->gil.ready_at = state->gil.ready_at ? now_ticks : 0;
    else
        wait_timer_examine(wait, now_ticks - wait->since_ticks);
}

static inline void wait_timer_end_left_open(struct agent_thread *self, uint64_t now_ticks)
{
    uint64_t since_ticks = self->waits.left_open.since_ticks;
    self->waits.left_open.since_ticks = 0;
    if (!since_ticks)
        return;
    call_sampler_end_tail_call(self, since_ticks, now_ticks);
    wait_timer_end_at(&(struct wait){.self = self,
                                     .target = DESCRIPTOR_TARGET(self->waits.left_open.fd),
                                     .since_ticks = since_ticks},
                      now_ticks);
}

static inline void wait_timer_end(const struct wait *wait)
{
    wait_timer_end_at(wait, ticks_now());
}

// Times `call` as a wait, and evaluates to its result. This is for a wrapper that has other work too.
#define TIME_AS_WAIT(kind, call) \
    ({ \
        struct wait wait_ = wait_timer_thread() ? wait_timer_begin((struct wire_target){.object = (kind)}) \
                                                : (struct wait){0}; \
        __typeof__(call) result_ = (call); \
        if (wait_.self) \
            wait_timer_end(&wait_); \
        result_; \
    })
