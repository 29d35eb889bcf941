#include "agent/gil.h"

#include <pthread.h>

#include "agent/waiting.h"

// From the first condition variable to the second, in struct _gil_runtime_state.
enum { TO_SWITCH_CONDITION = sizeof(pthread_cond_t) + sizeof(pthread_mutex_t) };

static uint64_t first_condition, last_signalled; // the first is 0 until it is known
static uint64_t waiter_count;
static uint64_t waited_ticks, counted_until; // of all threads
static uint64_t stretch_since;               // since the last release that was recorded, or the first waiter

static uint64_t waited_by(uint64_t now_ticks)
{
    return waited_ticks + (now_ticks > counted_until ? waiter_count * (now_ticks - counted_until) : 0);
}

static void count_waiters(uint64_t now_ticks, int more)
{
    waited_ticks = waited_by(now_ticks);
    counted_until = now_ticks;
    stretch_since = waiter_count ? stretch_since : now_ticks;
    waiter_count += (uint64_t)more;
}

uint64_t gil_begin_waiting(struct agent_thread *self, uint64_t condition)
{
    struct gil_state *state = &self->waits.gil;
    if (!state->waiting_since) {
        first_condition = condition;
        count_waiters(state->waiting_since = lane_ticks(), 1);
    }
    return state->waiting_since;
}

static inline struct wire_gil sums_at(const struct gil_state *state, uint64_t now_ticks)
{
    struct wire_gil sums = state->sums;
    uint64_t held_since = state->held_since, waited = waited_by(now_ticks);
    if (held_since && now_ticks > held_since) {
        sums.held += now_ticks - held_since;
        sums.others_waited += waited > state->waited_at_taking ? waited - state->waited_at_taking : 0;
    }
    return sums;
}

struct wire_gil gil_sums(const struct gil_state *state)
{
    return state->held_since ? sums_at(state, lane_ticks()) : state->sums;
}

static void take(struct agent_thread *self)
{
    struct gil_state *state = &self->waits.gil;
    uint64_t since_ticks = state->waiting_since,
             now_ticks = since_ticks || !state->ready_at ? lane_ticks() : state->ready_at;
    if (since_ticks)
        count_waiters(now_ticks, -1);
    state->waiting_since = state->ready_at = state->let_go_at = 0;
    if (since_ticks)
        waiting_end_at(
            &(struct wait){self, {first_condition, first_condition, WIRE_ON_GIL}, since_ticks, false},
            now_ticks);
    state->waited_at_taking = waited_by(now_ticks);
    atomic_signal_fence(memory_order_seq_cst);
    state->held_since = now_ticks;
}

static void let_go(struct agent_thread *self)
{
    struct gil_state *state = &self->waits.gil;
    if (waiter_count &&
        waiting_note_release(self, (struct wire_target){.address = first_condition}, stretch_since))
        stretch_since = lane_ticks();
    struct wire_gil sums = sums_at(state, state->let_go_at = lane_ticks());
    state->held_since = 0;
    atomic_signal_fence(memory_order_seq_cst);
    state->sums = sums;
}

void gil_before_signal(struct agent_thread *self, uint64_t condition)
{
    if (!first_condition) {
        // The very first signal is for the first taking, unless the interpreter was loaded late.
        bool is_first = last_signalled == condition + TO_SWITCH_CONDITION,
             is_second = condition == last_signalled + TO_SWITCH_CONDITION;
        first_condition = is_first ? condition : is_second ? last_signalled : 0;
        if (!first_condition && !last_signalled && python_has_code_at(condition))
            take(self);
        last_signalled = condition;
    }
    if (condition == first_condition)
        let_go(self);
    else if (condition == first_condition + TO_SWITCH_CONDITION)
        take(self);
}

void gil_restart_in_child(void)
{
    waiter_count = 0;
}
