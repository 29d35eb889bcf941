#include "target/agent/core/stack_copy.h"

#include "common/base/system_call.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/mappings.h"
#include "target/agent/signals/signal_action.h"
#include "target/agent/waits/gil.h"

enum { FOREIGN_STACK_LIMIT = 128 << 10 };

void stack_copy_describe(const struct agent_thread *self, const struct python_stack *python,
                         struct wire_sample *sample)
{
    const struct cpython_walk *walk = &python->walk;
    sample->python_count = (uint32_t)walk->count;
    // The contextvars.Context tells asyncio tasks apart, which matters only if one of them has opened a
    // range.
    sample->python_context = self->ranges.has_tasks ? python_context(python) : 0;
    sample->place = range_stream_place(&self->ranges);
    sample->unloads = mappings_unloads;
    sample->gil = gil_sums(&self->waits.gil);
    // A walk is "cut" if the stack was too deep, and "torn" if its outer frames could not be reached. A wait
    // is "declared" if the program has announced it through Intel's ITT API.
    sample->flags = (walk->collecting ? WIRE_IN_GC : 0) | (walk->cut ? WIRE_PYTHON_CUT : 0) |
                    (walk->torn ? WIRE_PYTHON_TORN : 0) | (self->waits.gil.held_since ? WIRE_HOLDS_GIL : 0) |
                    (self->waits.declared.since_ticks ? WIRE_IN_DECLARED_WAIT : 0);
}

bool stack_copy_send(const struct agent_thread *self, const struct python_stack *python, enum wire_kind kind,
                     const void *header, size_t header_size, struct wire_sample *sample)
{
    mappings_before_sample();
    uint64_t sp = sample->registers.value[ARCH_SP];
    bool on_own_stack = sp >= self->stack_low + ARCH_RED_ZONE && sp < self->stack_high;
    bool may_be_own = sp < self->stack_high && self->stack_high - sp < 8 * (uint64_t)WIRE_STACK_LIMIT;
    sample->stack_address = sp - ARCH_RED_ZONE;
    // The end of a coroutine's or a handler's stack is unknown, so a fixed amount is copied from those.
    uint64_t size =
        on_own_stack || may_be_own ? self->stack_high - sample->stack_address : FOREIGN_STACK_LIMIT;
    if (size > WIRE_STACK_LIMIT) {
        size = WIRE_STACK_LIMIT;
        sample->flags |= WIRE_STACK_CUT;
    }

    size_t python_size = sample->python_count * sizeof(struct cpython_frame);
    struct ring_record record;
    if (!channel_reserve(kind, header_size + sizeof *sample + python_size + size, &record))
        return false;
    char *payload = header_size ? mempcpy(record.payload, header, header_size) : record.payload;
    char *stack = mempcpy(payload + sizeof *sample, python->frames, python_size);
    if (on_own_stack) {
        memcpy(stack, (const void *)sample->stack_address, size);
        sample->stack_size = (uint32_t)size;
    } else {
        sample->stack_size = (uint32_t)safe_read_prefix(sample->stack_address, stack, size);
        if (!sample->stack_size) { // the red zone reached into a guard page
            sample->stack_address = sp;
            sample->stack_size = (uint32_t)safe_read_prefix(sp, stack, size - ARCH_RED_ZONE);
        }
    }
    memcpy(payload, sample, sizeof *sample);
    channel_commit(&record);
    return true;
}

uint64_t stack_copy_begin(struct agent_thread *self, struct wire_sample *sample)
{
    uint64_t unsafe_signals = signal_action_unsafe_signals(), signal_mask;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_BLOCK, &unsafe_signals, &signal_mask, sizeof signal_mask);
    self->waits.is_copying = true;
    python_take_stack(&self->python);
    stack_copy_describe(self, &self->python, sample);
    return signal_mask;
}

void stack_copy_end(struct agent_thread *self, const struct wire_sample *sample, uint64_t signal_mask)
{
    thread_renaming_check(self, sample->time_ns);
    self->waits.is_copying = false;
    SYSTEM_CALL(SYS_rt_sigprocmask, SIG_SETMASK, &signal_mask, NULL, sizeof signal_mask);
}
