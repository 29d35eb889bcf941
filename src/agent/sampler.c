#include "agent/sampler.h"

#include "agent/agent.h"
#include "agent/channel.h"
#include "agent/gil.h"
#include "agent/heap.h"
#include "agent/late.h"
#include "agent/stack_copy.h"
#include "base/clock.h"
#include "base/numbers.h"

enum { LARGEST_DEBT_IN_TICKS = 8, MOST_DEFERRALS = 4 };

static bool last_tick_found_the_kernel(struct agent_thread *self)
{
    int64_t before = self->cpu.kernel_ticks_ns;
    self->cpu.kernel_ticks_ns = clock_read_ns(clock_of_thread(0, CPU_CLOCK_TICKS)) -
                                clock_read_ns(clock_of_thread(0, CPU_CLOCK_USER_TICKS));
    return self->cpu.kernel_ticks_ns > before;
}

// The CPU time that this signal stands for, out of the `debt_ns` that no sample has yet.
//
// Alone, the timer takes all of it. Below the kernel's tick a perf event samples user mode, each
// signal for one interval, and what is left is kernel time. That goes to the ticks that found the
// thread in the kernel: shared among all ticks, it would land on user code too.
static int64_t weigh(struct agent_thread *self, bool from_perf, int64_t debt_ns)
{
    int64_t interval_ns = (int64_t)agent.setting.interval_ns;
    if (!self->cpu.paired) {
        if (from_perf)
            last_tick_found_the_kernel(self);
        self->cpu.paired = from_perf;
        return debt_ns;
    }
    if (from_perf) // perf's clock also counts the time that a hypervisor took
        return MIN(interval_ns + self->cpu.deferred_ns, debt_ns + interval_ns);
    // A large debt means that perf signals have stopped, or that ticks keep missing the kernel.
    return last_tick_found_the_kernel(self) || debt_ns > LARGEST_DEBT_IN_TICKS * agent.tick_ns ? debt_ns : 0;
}

// A signal that was blocked behind the wrappers' back arrives where it is unblocked.
static bool was_kept_waiting(const struct arch_registers *registers)
{
    uint8_t code[ARCH_LONGEST_CALL];
    return safe_read_prefix(registers->value[ARCH_PC] - sizeof code, code, sizeof code) == sizeof code &&
           arch_follows_unblocking(registers, code);
}

// How much of a sample's weight its stack can vouch for. A long gap is one system call if ticks kept
// finding the thread; if they missed it, the thread may have been anywhere.
static int64_t credible_weight(struct agent_thread *self, const struct wire_sample *sample, bool from_perf)
{
    int64_t usual_ns = MAX((int64_t)agent.setting.interval_ns, agent.tick_ns), before_ns = self->cpu.ticks_ns;
    if (!from_perf)
        self->cpu.ticks_ns = clock_read_ns(clock_of_thread(0, CPU_CLOCK_TICKS));
    if (sample->weight_ns > 3 * usual_ns && was_kept_waiting(&sample->registers))
        return 0;
    bool missed = sample->weight_ns > WIRE_LONGEST_GAP * usual_ns &&
                  self->cpu.ticks_ns - before_ns < sample->weight_ns / 4;
    return missed ? usual_ns : sample->weight_ns;
}

static void take_sample(struct agent_thread *self, bool from_perf, const void *context)
{
    struct wire_sample sample = {.time_ns = clock_now_ns(), .tid = self->tid};
    if (!channel_is_heard(sample.time_ns)) {
        if (!agent.is_late || late_stop())
            thread_stop_timer(self);
        return;
    }
    if (self->edition != agent.edition)
        heap_renew_thread();
    self->edition = agent.edition;

    sample.weight_ns =
        weigh(self, from_perf, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - self->cpu.accounted_ns);
    if (sample.weight_ns < MICROSECOND)
        return;

    if (channel_shared()->idle) {
        struct wire_idle idle = {sample.time_ns, self->cpu.accounted_ns += sample.weight_ns, self->tid};
        self->cpu.deferred_ns = 0;
        channel_send(WIRE_IDLE, &idle, sizeof idle);
        return;
    }

    const struct cpython_walk *walk = &self->python.walk;
    python_take_stack(&self->python);
    // A frame is half linked for a few instructions only: the next sample takes this one's time.
    // Many times in a row it is no accident, and samples go out marked.
    if (walk->torn && self->cpu.deferrals < MOST_DEFERRALS) {
        self->cpu.deferrals++;
        self->cpu.deferred_ns = sample.weight_ns;
        return;
    }
    self->cpu.deferrals = walk->torn ? MOST_DEFERRALS : 0;
    self->cpu.deferred_ns = 0;
    if (agent.is_late && walk->holds_gil)
        gil_find_held(self);
    stack_copy_describe(self, &self->python, &sample);
    sample.accounted_ns = self->cpu.accounted_ns += sample.weight_ns;

    arch_capture(context, &sample.registers);
    // The recorder sees what is left out as a gap in `accounted_ns`, and calls it unsampled.
    if (!(sample.weight_ns = credible_weight(self, &sample, from_perf)))
        return;
    stack_copy_send(self, &self->python, WIRE_SAMPLE, NULL, 0, &sample);
}

// Python's signal handler can interrupt this, and writes to a pipe.
void sampler_on_signal(struct agent_thread *self, bool from_perf, const void *context)
{
    self->waits.is_copying = true;
    atomic_signal_fence(memory_order_seq_cst);
    take_sample(self, from_perf, context);
    atomic_signal_fence(memory_order_seq_cst);
    self->waits.is_copying = false;
}
