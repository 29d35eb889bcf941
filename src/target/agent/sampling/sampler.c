#include "target/agent/sampling/sampler.h"

#include "common/base/clock.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/stack_copy.h"
#include "target/agent/inject/injected.h"
#include "target/agent/python/python_signals.h"
#include "target/agent/sampling/call_sampler.h"
#include "target/agent/sampling/paused_sample.h"
#include "target/agent/waits/gil.h"

enum { MOST_DEFERRALS = 4 };

// Whether the signal arrived just after a system call that unblocks signals. The program had then blocked it
// without the wrappers' knowledge, and its CPU time was not spent here.
static bool was_kept_waiting(const struct arch_registers *registers)
{
    uint8_t code[ARCH_LONGEST_CALL];
    return safe_read_prefix(registers->value[ARCH_PC] - sizeof code, code, sizeof code) == sizeof code &&
           arch_follows_unblocking(registers, code);
}

// A Python stack is "torn" if its outer frames cannot be reached. A frame is half linked for a few
// instructions only, so the next sample takes this one's weight. If that happens many times in a row it is no
// accident, and the samples are sent, flagged as torn.
static bool defer_if_torn(struct agent_thread *self, int64_t weight_ns)
{
    bool is_torn = self->python.walk.torn;
    bool defers = is_torn && self->deferred.count < MOST_DEFERRALS;
    self->deferred.count = is_torn ? self->deferred.count + defers : 0;
    self->deferred.weight_ns = defers ? weight_ns : 0;
    return defers;
}

static uint32_t flags_of_source(const struct sample_clock *clock, bool from_perf)
{
    uint32_t source = 0;
    if (from_perf)
        source = WIRE_BY_PERF_EVENT;
    else if (clock->has_perf_event)
        source = WIRE_BY_KERNEL_TICK;
    return source | (clock->switches_often ? WIRE_SWITCHES_OFTEN : 0);
}

static void take_sample(struct agent_thread *self, bool from_perf, const void *context)
{
    struct wire_sample sample = {.time_ns = clock_now_ns(), .tid = self->tid};
    if (!channel_has_live_recorder(sample.time_ns)) {
        if (!agent.is_injected_mid_run || injected_stop())
            thread_stop_timer(self);
        return;
    }
    if (self->recording_number != agent.recording_number)
        heap_renew_thread();
    self->recording_number = agent.recording_number;

    struct sample_clock *clock = &self->sample_clock;
    sample.weight_ns = from_perf ? sample_clock_on_perf_event(clock, sample.time_ns)
                                 : sample_clock_on_tick(clock, sample.time_ns);
    if (!sample.weight_ns)
        return;
    sample.accounted_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    if (!from_perf && sample_clock_ticks_fall_behind(clock, sample.accounted_ns))
        call_sampler_on_wake(self, sample.accounted_ns);
    if (paused_sample_send(&sample)) {
        self->deferred.weight_ns = 0;
        return;
    }

    arch_capture(context, &sample.registers);
    bool has_several_ticks = !from_perf && sample.weight_ns > agent.tick_ns;
    if (has_several_ticks && was_kept_waiting(&sample.registers)) {
        clock->unsampled_ns += sample.weight_ns;
        return;
    }
    // The wrapper of the call that the thread is in samples that call itself.
    if (call_sampler_covers(self, &sample.registers))
        return;

    python_take_stack(&self->python);
    bool holds_gil = self->python.walk.holds_gil;
    if (from_perf && holds_gil && self->tid == agent.pid)
        python_signals_recheck();
    sample.weight_ns += self->deferred.weight_ns;
    if (defer_if_torn(self, sample.weight_ns))
        return;
    if (agent.is_injected_mid_run && holds_gil)
        gil_find_held(self);
    stack_copy_describe(self, &self->python, &sample);
    sample.flags |= flags_of_source(clock, from_perf);
    sample.unsampled_ns = clock->unsampled_ns;
    sample.page_faults = heap_count_page_faults();
    if (!stack_copy_send(self, &self->python, WIRE_SAMPLE, NULL, 0, &sample))
        clock->unsampled_ns += sample.weight_ns;
    thread_renaming_check(self, sample.time_ns);
}

// Python's signal handler can interrupt a sample, and writes to a pipe. `is_copying` keeps the wrapper of
// that write away from the working memory that the sample is using.
void sampler_on_signal(struct agent_thread *self, bool from_perf, const void *context)
{
    self->waits.is_copying = true;
    atomic_signal_fence(memory_order_seq_cst);
    take_sample(self, from_perf, context);
    atomic_signal_fence(memory_order_seq_cst);
    self->waits.is_copying = false;
}
