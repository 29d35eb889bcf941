#include "target/agent/waits/gil.h"

#include "target/agent/core/ticks.h"

struct gil gil;
static uint64_t last_signalled;
static uint64_t stretch_since; // when the last recorded release was, or else when the first waiter came

// How long all threads together have waited for the GIL, up to now.
static uint64_t waited_by(uint64_t now_ticks)
{
    return gil.waited_ticks +
           (now_ticks > gil.counted_until ? gil.waiter_count * (now_ticks - gil.counted_until) : 0);
}

static void count_waiters(uint64_t now_ticks, int more)
{
    gil.waited_ticks = waited_by(now_ticks);
    gil.counted_until = now_ticks;
    stretch_since = gil.waiter_count ? stretch_since : now_ticks;
    gil.waiter_count += (uint64_t)more;
}

uint64_t gil_begin_waiting(struct agent_thread *self, uint64_t condition)
{
    struct gil_state *state = &self->waits.gil;
    if (!state->waiting_since) {
        gil.first_condition = condition;
        state->waiting_since = ticks_now();
        count_waiters(state->waiting_since, 1);
        wait_timer_end_left_open(self, state->waiting_since);
    }
    return state->waiting_since;
}

struct wire_gil gil_sums(const struct gil_state *state)
{
    if (!state->held_since)
        return state->sums;
    uint64_t now_ticks = ticks_now();
    return gil_sums_at(state, now_ticks, waited_by(now_ticks));
}

static void take(struct agent_thread *self)
{
    struct gil_state *state = &self->waits.gil;
    uint64_t since_ticks = state->waiting_since,
             now_ticks = since_ticks || !state->ready_at ? ticks_now() : state->ready_at;
    state->waiting_since = 0;
    wait_timer_end_left_open(self, now_ticks);
    if (since_ticks) {
        count_waiters(now_ticks, -1);
        wait_timer_end_at(&(struct wait){.self = self,
                                         .target = {gil.first_condition, gil.first_condition, WIRE_ON_GIL},
                                         .since_ticks = since_ticks,
                                         .is_continuation = state->was_forced_off},
                          now_ticks);
    }
    gil_note_taking(state, now_ticks, waited_by(now_ticks));
}

// If others have waited long enough, the thread records its stack, as the one that made them wait.
static void let_go(struct agent_thread *self)
{
    if (gil.waiter_count &&
        wait_timer_note_release(self, (struct wire_target){.address = gil.first_condition}, stretch_since))
        stretch_since = ticks_now();
    uint64_t now_ticks = ticks_now();
    gil_note_letting_go(&self->waits.gil, now_ticks, waited_by(now_ticks));
}

// The GIL's mutex lies just before the second condition variable, and the thread that signals holds it.
static bool is_second_condition(const struct agent_thread *self, uint64_t condition)
{
    const pthread_mutex_t *mutex = (const pthread_mutex_t *)condition - 1;
    return mutex->__data.__lock && mutex->__data.__owner == self->tid && mutex->__data.__nusers;
}

void gil_find_held(struct agent_thread *self)
{
    struct gil_state *state = &self->waits.gil;
    uint64_t now_ticks = ticks_now();
    if (self->waits.slot && agent.setting.records_waits && !agent.setting.only_for_pools &&
        !state->held_since && gil_contains(python_runtime()->symbols.address[CPYTHON_RUNTIME]))
        gil_note_taking(state, now_ticks, waited_by(now_ticks));
}

void gil_before_signal(struct agent_thread *self, uint64_t condition)
{
    if (!gil.first_condition && agent.is_injected_mid_run)
        gil.first_condition =
            condition - (is_second_condition(self, condition) ? GIL_TO_SWITCH_CONDITION : 0);
    if (!gil.first_condition) {
        // The very first signal is for the first taking, unless the interpreter was loaded by dlopen.
        bool is_first = last_signalled == condition + GIL_TO_SWITCH_CONDITION,
             is_second = condition == last_signalled + GIL_TO_SWITCH_CONDITION;
        if (is_first)
            gil.first_condition = condition;
        else
            gil.first_condition = is_second ? last_signalled : 0;
        if (!gil.first_condition && !last_signalled && python_has_code_at(condition))
            take(self);
        last_signalled = condition;
    }
    if (condition == gil.first_condition)
        let_go(self);
    else if (condition == gil.first_condition + GIL_TO_SWITCH_CONDITION)
        take(self);
}

void gil_forget_waiters(void)
{
    gil.waiter_count = 0;
}
