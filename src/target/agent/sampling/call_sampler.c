#include "target/agent/sampling/call_sampler.h"

#include <errno.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/stack_copy.h"
#include "target/agent/core/tick_rate.h"
#include "target/agent/core/ticks.h"
#include "target/agent/sampling/paused_sample.h"

// Ticks can misplace about one tick of the work that follows a sleep, which is little in a burst this long.
#define ON_AFTER_WAKE_NS (128 * MILLISECOND)
// An instant that is this near by the CPU clock is taken to have come when the counter said so. To wait for
// it would let it fall into the reading of that clock, and not into the program's own rhythm of short calls.
#define NEAR_NS (4 * MICROSECOND)
// A longer call may have slept, and then the counter says nothing about when the instant came.
#define SHORT_CALL_NS (20 * MICROSECOND)

// libc's functions use less stack than this on their way to the kernel.
enum { DEEPEST_CALL = 1024 };
// The same for those that work in user mode too. The resolver keeps whole answers on the stack.
enum { DEEPEST_USER_WORK = 256 * 1024 };

// The CPU clock is cut into intervals, and each has one instant, anywhere in it.
static int64_t instant_ns(const struct call_clock *clock, int64_t number)
{
    uint64_t interval_ns = agent.setting.interval_ns;
    uint64_t offset_ns = hash_mix(clock->seed + (uint64_t)number) % interval_ns;
    return number * (int64_t)interval_ns + (int64_t)offset_ns;
}

static int64_t count_instants(const struct call_clock *clock, int64_t cpu_ns)
{
    int64_t whole_intervals = cpu_ns / (int64_t)agent.setting.interval_ns;
    return whole_intervals + (instant_ns(clock, whole_intervals) <= cpu_ns);
}

void call_sampler_on_wake(struct agent_thread *self, int64_t cpu_ns)
{
    struct call_clock *clock = &self->call_clock;
    // Such a thread's rhythm is much faster than the tick, and each of its sleeps would cost a system call.
    if (self->sample_clock.switches_often)
        return;
    if (!call_sampler_is_on(self)) {
        *clock = (struct call_clock){.seed = hash_word((uint64_t)self->tid, ticks_now())};
        clock->instants_passed = count_instants(clock, cpu_ns);
    }
    clock->until_cpu_ns = cpu_ns + ON_AFTER_WAKE_NS;
}

struct reading {
    int64_t time_ns, cpu_ns;
    int64_t new_instants; // since the last reading
};

// `call_ticks` is the length of the call that has just returned, or 0 before a call.
static struct reading read_cpu_clock(struct agent_thread *self, uint64_t call_ticks)
{
    struct call_clock *clock = &self->call_clock;
    // A thread has no timer once the recording is over, or the agent has left because of a seccomp filter.
    if (self->timer < 0 || self->sample_clock.switches_often || !agent_owns_process()) {
        clock->until_cpu_ns = 0;
        return (struct reading){0};
    }
    struct reading reading = {.time_ns = clock_now_ns(), .cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID)};
    double counter_ns = tick_rate_ns(reading.time_ns);
    bool may_have_slept = (double)call_ticks * counter_ns > SHORT_CALL_NS;
    int64_t passed = count_instants(clock, reading.cpu_ns + (may_have_slept ? 0 : NEAR_NS));
    if (passed > clock->instants_passed) {
        reading.new_instants = passed - clock->instants_passed;
        clock->instants_passed = passed;
    }
    int64_t remaining_ns = instant_ns(clock, clock->instants_passed) - reading.cpu_ns;
    clock->earliest_ticks = ticks_now() + (uint64_t)((double)remaining_ns / counter_ns);
    return reading;
}

// The instants that have passed since the last call fell outside calls.
__attribute__((noinline)) static void skip_instants(struct agent_thread *self)
{
    int target_errno = errno;
    struct reading reading = read_cpu_clock(self, 0);
    if (reading.cpu_ns > self->call_clock.until_cpu_ns)
        self->call_clock.until_cpu_ns = 0;
    errno = target_errno;
}

static void send_sample(struct agent_thread *self, const struct reading *reading, uint64_t function)
{
    struct wire_sample sample = {.time_ns = reading->time_ns,
                                 .weight_ns = reading->new_instants * (int64_t)agent.setting.interval_ns,
                                 .accounted_ns = reading->cpu_ns,
                                 .unsampled_ns = self->sample_clock.unsampled_ns,
                                 .called_function = function,
                                 .tid = self->tid};
    if (paused_sample_send(&sample))
        return;
    if (thread_is_short_of_stack(self)) {
        self->sample_clock.unsampled_ns += sample.weight_ns;
        return;
    }
    sample.page_faults = heap_count_page_faults();
    uint64_t signal_mask = stack_copy_begin(self, &sample);
    arch_capture_here(&sample.registers);
    if (!stack_copy_send(self, &self->python, WIRE_SAMPLE, NULL, 0, &sample))
        self->sample_clock.unsampled_ns += sample.weight_ns;
    stack_copy_end(self, &sample, signal_mask);
}

__attribute__((noinline)) static void sample_call(struct agent_thread *self, uint64_t function,
                                                  uint64_t call_ticks)
{
    int target_errno = errno;
    struct reading reading = read_cpu_clock(self, call_ticks);
    if (reading.new_instants && channel_has_live_recorder(reading.time_ns))
        send_sample(self, &reading, function);
    errno = target_errno;
}

static void end_call(struct agent_thread *self, uint64_t function, uint64_t start_ticks, uint64_t end_ticks)
{
    struct call_clock *clock = &self->call_clock;
    bool is_still_covered = clock->caller_sp != 0;
    call_sampler_abandon_call(self);
    if (end_ticks >= clock->earliest_ticks && is_still_covered)
        sample_call(self, function, end_ticks - start_ticks);
}

typedef long libc_call(long, long, long, long, long, long);

__attribute__((always_inline)) static inline long make_call(long a, long b, long c, long d, long e, long f,
                                                            libc_call *function, bool has_user_work)
{
    struct agent_thread *self = this_thread;
    struct call_clock *clock = &self->call_clock;
    // This call may be part of another one, or a signal handler may make it in the middle of a sample.
    if (clock->has_user_work || self->waits.is_copying)
        return function(a, b, c, d, e, f);

    uint64_t start_ticks = ticks_now();
    if (start_ticks >= clock->earliest_ticks) {
        skip_instants(self);
        if (!call_sampler_is_on(self))
            return function(a, b, c, d, e, f);
        start_ticks = ticks_now();
    }
    clock->tail_called = 0;
    clock->has_user_work = has_user_work;
    clock->caller_sp = (uint64_t)__builtin_frame_address(0);
    long result = function(a, b, c, d, e, f);
    end_call(self, (uint64_t)function, start_ticks, ticks_now());
    return result;
}

long call_sampler_call(long a, long b, long c, long d, long e, long f, libc_call *function)
{
    return make_call(a, b, c, d, e, f, function, false);
}

long call_sampler_call_with_user_work(long a, long b, long c, long d, long e, long f, libc_call *function)
{
    return make_call(a, b, c, d, e, f, function, true);
}

void call_sampler_end_tail_call(struct agent_thread *self, uint64_t start_ticks, uint64_t end_ticks)
{
    end_call(self, self->call_clock.tail_called, start_ticks, end_ticks);
}

bool call_sampler_covers(struct agent_thread *self, const struct arch_registers *registers)
{
    struct call_clock *clock = &self->call_clock;
    if (!clock->caller_sp)
        return false;
    // Nothing tells when a tail call returns. The interpreter then goes on to take the GIL through the agent.
    uint64_t pc = registers->value[ARCH_PC];
    if (clock->tail_called && (python_has_code_at(pc) || loaded_is_agent((const void *)pc)))
        return false;
    uint64_t depth = clock->caller_sp - registers->value[ARCH_SP];
    if (depth <= DEEPEST_CALL)
        return true;
    if (clock->has_user_work && depth <= DEEPEST_USER_WORK && !python_has_code_at(pc))
        return true;
    // The thread is in a signal handler of the program's, about which signals can say more than the wrapper.
    call_sampler_abandon_call(self);
    return false;
}
