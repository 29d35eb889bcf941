// Follows the GIL by what CPython does to its two condition variables, which are the only ones inside
// _PyRuntime. A thread waits on the first, signals the second when it has taken the GIL, and signals the
// first when it lets go. It holds the GIL's mutex in all three, so the sums here need no lock.
//
// Times are in ticks of the processor's counter. A thread's "sums" are how long it has held the GIL, and how
// long other threads have waited meanwhile.
#pragma once
#include <pthread.h>

#include "target/agent/core/agent.h"
#include "target/agent/waits/wait_timer.h"

// From the first condition variable to the second, in struct _gil_runtime_state.
enum { GIL_TO_SWITCH_CONDITION = sizeof(pthread_cond_t) + sizeof(pthread_mutex_t) };

extern struct gil {
    uint64_t first_condition; // 0 until it is known
    uint64_t waiter_count;
    // The total wait of all threads, and the time up to which it is summed.
    uint64_t waited_ticks, counted_until;
} gil;

// Whether this is one of the GIL's condition variables or mutexes.
static inline bool gil_contains(uint64_t address)
{
    const struct cpython_runtime *runtime = python_runtime();
    return runtime && !runtime->free_threaded &&
           address - runtime->symbols.address[CPYTHON_RUNTIME] < runtime->offsets.runtime_size;
}

// Returns the time at which the wait began. CPython waits in rounds with a timeout, and this may be a later
// round.
uint64_t gil_begin_waiting(struct agent_thread *self, uint64_t condition);
void gil_before_signal(struct agent_thread *self, uint64_t condition);
// For a thread that a sample finds with the GIL, which it may have taken before the agent (plait's library in
// the profiled program) was injected. SIGNAL-SAFE.
void gil_find_held(struct agent_thread *self);

// The thread's sums up to now. SIGNAL-SAFE.
struct wire_gil gil_sums(const struct gil_state *state);
void gil_forget_waiters(void);

// In these three, `waited_ticks` is that of all threads up to now.
static inline struct wire_gil gil_sums_at(const struct gil_state *state, uint64_t now_ticks,
                                          uint64_t waited_ticks)
{
    struct wire_gil sums = state->sums;
    uint64_t held_since = state->held_since;
    if (held_since && now_ticks > held_since) {
        sums.held += now_ticks - held_since;
        sums.others_waited +=
            waited_ticks > state->waited_at_taking ? waited_ticks - state->waited_at_taking : 0;
    }
    return sums;
}

static inline void gil_note_taking(struct gil_state *state, uint64_t now_ticks, uint64_t waited_ticks)
{
    state->ready_at = state->let_go_at = 0;
    state->was_forced_off = false;
    state->waited_at_taking = waited_ticks;
    atomic_signal_fence(memory_order_seq_cst);
    state->held_since = now_ticks;
}

static inline void gil_note_letting_go(struct gil_state *state, uint64_t now_ticks, uint64_t waited_ticks)
{
    state->let_go_at = now_ticks;
    struct wire_gil sums = gil_sums_at(state, now_ticks, waited_ticks);
    state->held_since = 0;
    atomic_signal_fence(memory_order_seq_cst);
    state->sums = sums;
}

// Does what gil_before_signal would, without a call. Fails if a thread is waiting, or if the call that this
// thread made without the GIL has to be checked for having slept.
__attribute__((always_inline)) static inline bool gil_follow_quickly(struct agent_thread *self,
                                                                     uint64_t condition)
{
    struct wait_state *waits = &self->waits;
    uint64_t offset = condition - gil.first_condition;
    if ((offset && offset != GIL_TO_SWITCH_CONDITION) || gil.waiter_count || !agent.setting.use_counter)
        return false;
    if (!offset) {
        gil_note_letting_go(&waits->gil, arch_counter(), gil.waited_ticks);
        return true;
    }
    // `ready_at` is when the thread's last wrapped call returned, and saves a reading of the counter.
    // `left_open` is a call whose wrapper only noted its start, and which ends here.
    uint64_t now_ticks = waits->gil.ready_at ? waits->gil.ready_at : arch_counter();
    if (waits->left_open.since_ticks) {
        if (!wait_timer_end_if_short(waits, now_ticks - waits->left_open.since_ticks))
            return false;
        waits->left_open.since_ticks = 0;
        call_sampler_abandon_call(self);
    }
    gil_note_taking(&waits->gil, now_ticks, gil.waited_ticks);
    return true;
}
