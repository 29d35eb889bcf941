#include "target/agent/heap/origin.h"

#include <pthread.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/fingerprint.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/mappings.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/seen.h"
#include "target/agent/core/stack_copy.h"
#include "target/agent/heap/backtrace.h"
#include "target/agent/heap/python_objects.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/python/greenlets.h"

// A thread's working memory for allocations. It is separate from the sampler's, since a sample can interrupt
// this code.
struct heap_workspace {
    struct wire_sample sample;
    int32_t tid;
    struct backtrace native;
    struct python_stack python;
};

// The keys of the stacks that have been sent.
static struct seen sent[16];

static inline struct seen *set_of(uint64_t key)
{
    return &sent[(key >> 60) % COUNT_OF(sent)];
}

// Sends the allocation without frames: its stack is either known by its key, or cannot be taken.
static bool send_alone(const struct wire_allocation *allocation)
{
    struct ring_record record;
    if (!channel_reserve_blocking(WIRE_ALLOCATION, sizeof *allocation, &record))
        return false;
    *(struct wire_allocation *)record.payload = *allocation;
    channel_commit(&record);
    return true;
}

static inline uint64_t word_at(uint64_t address)
{
    return *(const volatile uint64_t *)address;
}

// Fails where frames cannot be read unchecked: in an interpreter that was loaded by dlopen, whose
// thread-locals may allocate, while it finalizes, with subinterpreters, and in Python 2, which takes a lock
// to find a thread's state. `*state` is 0 for a thread without Python.
static inline bool find_thread_state(const struct cpython_runtime *runtime, uint64_t *state)
{
    *state = 0;
    if (!runtime)
        return true;
    const struct cpython_offsets *at = &runtime->offsets;
    if (!python_image.end || !runtime->finalizing || word_at(runtime->finalizing))
        return false;
    uint64_t (*own_thread_state)(void) =
        (uint64_t(*)(void))runtime->symbols.address[CPYTHON_OWN_THREAD_STATE];
    *state = own_thread_state();
    if (!*state)
        return true;
    uint64_t interpreter = word_at(*state + at->thread_interpreter);
    return interpreter && interpreter == word_at(runtime->interpreters) &&
           !word_at(interpreter + at->interpreter_next);
}

// The address of a thread state's contextvars.Context, or 0. `state` may be 0.
static inline uint64_t context_of(const struct cpython_runtime *runtime, uint64_t state)
{
    return state && runtime->offsets.thread_context ? word_at(state + runtime->offsets.thread_context) : 0;
}

static bool send_unwound(const struct wire_allocation *allocation, struct heap_workspace *work)
{
    struct wire_sample *sample = &work->sample;
    size_t python_size = sample->python_count * sizeof(struct cpython_frame), count = work->native.count;
    sample->flags |= WIRE_UNWOUND;
    sample->stack_address = work->native.frames[count - 1].sp;
    sample->stack_end = work->native.stack_high;
    sample->stack_size = (uint32_t)(count * sizeof(struct wire_frame));
    mappings_before_sample();
    struct ring_record record;
    if (!channel_reserve_blocking(WIRE_NEW_ALLOCATION,
                                  sizeof *allocation + sizeof *sample + python_size + sample->stack_size,
                                  &record))
        return false;
    void *next = mempcpy(record.payload, allocation, sizeof *allocation);
    next = mempcpy(next, sample, sizeof *sample);
    struct wire_frame *out = mempcpy(next, work->python.frames, python_size);
    while (count-- > 0)
        *out++ = (struct wire_frame){work->native.frames[count].pc, work->native.frames[count].sp};
    channel_commit(&record);
    return true;
}

// Call this after the Python stack has been taken. An allocation without a key could not be unwound here, so
// its native stack is sent as a copy.
__attribute__((noinline)) static bool send_with_stack(const struct agent_thread *self,
                                                      const struct wire_allocation *allocation)
{
    struct heap_workspace *work = self->heap;
    const struct cpython_walk *walk = &work->python.walk;
    if (walk->holds_gil && walk->top_frame)
        python_objects_check();
    work->sample.time_ns = clock_now_ns();
    work->sample.tid = self->tid;
    stack_copy_describe(self, &work->python, &work->sample);
    work->sample.flags &= ~(uint32_t)WIRE_IN_GC; // the key does not say whether a collection is running
    if (!allocation->stack_key)
        return channel_wait_for_room() && stack_copy_send(self, &work->python, WIRE_NEW_ALLOCATION,
                                                          allocation, sizeof *allocation, &work->sample);
    if (!send_unwound(allocation, work))
        return false;
    seen_add(set_of(allocation->stack_key), allocation->stack_key);
    return true;
}

// Takes the Python stack with reads that cannot fault, and returns a hash of it.
__attribute__((noinline)) static uint64_t take_checked_stack(const struct agent_thread *self)
{
    struct python_stack *python = &self->heap->python;
    if (self->heap->tid != self->tid)
        python->search = (struct cpython_search){0};
    self->heap->tid = self->tid;
    python_take_stack(python);
    uint64_t hash = python->walk.torn;
    for (const struct cpython_frame *frame = python->frames; frame < python->frames + python->walk.count;
         frame++)
        hash = hash_word(hash + (uint32_t)frame->instruction,
                         frame->kind == CPYTHON_BOUNDARY ? 0 : frame->value);
    return hash;
}

// Not inlined, so that the stack begins at one address, whose frame lasts until it has been sent.
__attribute__((noinline)) bool origin_send(struct wire_allocation *allocation)
{
    struct agent_thread *self = this_thread ? this_thread : existing_threads_set_this_thread(NULL);
    if (!self)
        return send_alone(allocation);
    allocation->tid = self->tid;
    allocation->place = range_stream_place(&self->ranges);
    if (thread_is_short_of_stack(self))
        return send_alone(allocation);
    if (!self->heap)
        self->heap = pages_map(sizeof *self->heap, -1);
    if (!self->heap)
        return send_alone(allocation);

    struct heap_workspace *work = self->heap;
    const uint64_t *registers = work->sample.registers.value;
    arch_capture_here(&work->sample.registers);
    struct backtrace_start start = {registers[ARCH_PC], registers[ARCH_SP], registers[ARCH_FP],
                                    self->stack_high,
                                    atomic_load_explicit(&mappings_unloads, memory_order_relaxed)};
    // There is no rule for a signal's frame. So a stack that unwinds completely also shows that the thread is
    // not in a signal handler, where Python's frames could be half built.
    bool is_unwound = start.sp >= self->stack_low && start.sp < self->stack_high &&
                      !mappings_are_changing() && backtrace_update(&work->native, channel_rules(), &start);

    const struct cpython_runtime *runtime = python_runtime();
    uint64_t state, python_hash;
    // The hash of a greenlet's stack must cover its parents' frames, which only the checked way reads.
    bool is_trusted = is_unwound && find_thread_state(runtime, &state) && !(state && greenlets_running());
    // A trusted Python stack is hashed in place, and is walked only if its key turns out to be new.
    if (is_trusted)
        python_hash = state ? cpython_fingerprint(runtime, state, WIRE_PYTHON_LIMIT) : 0;
    else
        python_hash = take_checked_stack(self);
    if (self->ranges.has_tasks)
        allocation->python_context = is_trusted ? context_of(runtime, state) : python_context(&work->python);
    // The recorder raises stack_generation when it needs all stacks sent again. That changes every key.
    const struct wire_shared *shared = channel_shared();
    uint64_t generation = (shared ? (uint64_t)shared->stack_generation << 32 : 0) + start.unloads;
    if (is_unwound)
        allocation->stack_key =
            hash_word(work->native.frames[work->native.count - 1].hash + generation, python_hash) | 1;
    // An arena always comes with its frames, which say whose it is.
    if (is_unwound && allocation->source != WIRE_FROM_ARENA &&
        seen_has(set_of(allocation->stack_key), allocation->stack_key))
        return send_alone(allocation);

    if (is_trusted)
        python_take_trusted_stack(&work->python, state);
    bool was_sent = send_with_stack(self, allocation);
    atomic_signal_fence(memory_order_seq_cst); // no tail call
    return was_sent;
}

void origin_forget_sent(void)
{
    for (size_t i = 0; i < COUNT_OF(sent); i++)
        seen_clear(&sent[i]);
}
