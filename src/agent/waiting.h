// Times a call that may block, and records it if it did.
//
// A call costs two readings of the counter and some stores. Only one that took long is looked into:
// the kernel then says whether the thread slept, and for how long. A process has a budget of stacks;
// beyond it a short wait is kept with a chance that goes by its length, and weighs that much more.
#pragma once
#include "agent/thread.h"

struct wait {
    struct agent_thread *self;
    struct wire_target target;
    uint64_t since_ticks;
    bool goes_on; // it is the second part of one that has been counted
};

// 20 µs: shorter calls are only summed. 0 until the counter's rate is known.
extern _Atomic uint64_t waiting_short_ticks;

static inline uint64_t waiting_ticks_of_ms(uint64_t milliseconds)
{
    return atomic_load_explicit(&waiting_short_ticks, memory_order_relaxed) * 50 * milliseconds;
}

void waiting_begin_thread(struct agent_thread *self);

void waiting_end_thread(struct agent_thread *self);
void waiting_restart_in_child(void);
// How long the scheduler has kept a thread of this process from running.
int64_t waiting_run_delay_ns(pid_t tid);

static inline struct agent_thread *waiting_thread(void)
{
    struct agent_thread *self = this_thread;
    return self && self->waits.slot ? self : NULL;
}

// A wait in a signal handler takes over the slot of the one that it interrupts, and leaves it empty.
__attribute__((always_inline)) static inline void
waiting_publish(struct agent_thread *self, struct wire_target target, uint64_t since_ticks)
{
    struct wire_wait_slot *slot = self->waits.slot;
    slot->target.address = target.address;
    slot->target.identity = target.identity;
    slot->target.object = target.object;
    arch_capture_here(&slot->registers);
    atomic_store_explicit(&slot->since_ticks, since_ticks, memory_order_release);
}

// These two keep errno.
void waiting_look_into(const struct wait *wait, uint64_t ticks);
// Before a release that ends somebody's wait, which began at `since_ticks`. Returns whether it was recorded.
bool waiting_note_release(struct agent_thread *self, struct wire_target target, uint64_t since_ticks);

// The thread must record its waits.
__attribute__((always_inline)) static inline struct wait waiting_begin(struct wire_target target)
{
    struct wait wait = {this_thread, target, lane_ticks(), false};
    wait.self->waits.gil.let_go_at = wait.self->waits.gil.ready_at = 0;
    waiting_publish(wait.self, target, wait.since_ticks);
    return wait;
}

// The same, for a call that the interpreter may have let go of the GIL for.
__attribute__((always_inline)) static inline struct wait waiting_begin_for(const void *caller,
                                                                           struct wire_target target)
{
    struct gil_state *gil = &this_thread->waits.gil;
    struct wait wait = {this_thread, target, python_has_code_at((uint64_t)caller) ? gil->let_go_at : 0,
                        false};
    gil->let_go_at = 0;
    gil->ready_at = wait.since_ticks != 0;
    wait.since_ticks = wait.since_ticks ? wait.since_ticks : lane_ticks();
    waiting_publish(wait.self, target, wait.since_ticks);
    return wait;
}

static inline void waiting_end_at(const struct wait *wait, uint64_t now_ticks)
{
    enum { SHORT_CALLS_TO_A_CHECK = 25 };
    struct wait_state *state = &wait->self->waits;
    uint64_t ticks = now_ticks - wait->since_ticks,
             short_ticks = atomic_load_explicit(&waiting_short_ticks, memory_order_relaxed);
    if (!state->slot) // a handler has forked
        return;
    atomic_store_explicit(&state->slot->since_ticks, 0, memory_order_relaxed);
    if (ticks < short_ticks && state->short_ticks < SHORT_CALLS_TO_A_CHECK * short_ticks) {
        state->short_ticks += ticks;
        state->gil.ready_at = state->gil.ready_at ? now_ticks : 0;
    } else {
        state->gil.ready_at = 0;
        waiting_look_into(wait, ticks);
    }
}

static inline void waiting_end(const struct wait *wait)
{
    waiting_end_at(wait, lane_ticks());
}
