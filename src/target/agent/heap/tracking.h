// The bookkeeping that every wrapper of an allocator does around the real call: it decides whether to sample
// the block. Each thread has a "countdown" of the bytes until its next sample.
//
// Allocators call each other: CPython's calls malloc, and malloc calls mmap. Only the outermost call counts a
// block. While a wrapper is inside the real call, it sets the thread's countdown to TRACKING_NESTED, which is
// too large to run out. Frees are sent from every layer; the recorder (the plait process) ignores an address
// that it does not hold.
//
// Allocators run before anything has been set up, so a wrapper must not start the agent (plait's library in
// the profiled program).
#pragma once
#include "common/wire/heap.h"
#include "target/agent/core/agent.h"
#include "target/agent/heap/countdown.h"
#include "target/agent/heap/marks.h"

#define TRACKING_NESTED (UINT64_C(3) << 62)

extern __thread struct countdown tracking_countdown;
extern bool tracking_is_exact; // every allocation is recorded, not just samples

static inline bool tracking_is_nested(uint64_t left)
{
    return left >= TRACKING_NESTED / 2;
}

bool tracking_is_recording(void);
// Whether allocations were recorded until the interpreter began to shut down.
bool tracking_has_ended_at_teardown(void);

// The functions below keep errno.

// The slow path of tracking_end, for a block that is at least as large as `left`: decides whether to record
// it. Returns `block`, which may be NULL.
void *tracking_consider(void *block, uint64_t size, uint64_t left);
void tracking_note_mapping(void *address, uint64_t size, enum wire_source source);
void tracking_note_free(enum wire_free_kind free_kind, const void *address, uint64_t size);

// Whether the block may have been recorded, so that its free must be sent.
static inline bool tracking_may_have_recorded(const void *block)
{
    return __builtin_expect(tracking_is_exact || marks_have((uint64_t)block), false) && block;
}

static inline void tracking_before_free(const void *block)
{
    if (tracking_may_have_recorded(block))
        tracking_note_free(WIRE_FREED, block, 0);
}

// Marks the thread as being inside an allocator. Returns its countdown, to be passed to tracking_end.
static inline uint64_t tracking_begin(void)
{
    uint64_t left = tracking_countdown.left;
    tracking_countdown.left = TRACKING_NESTED;
    atomic_signal_fence(memory_order_seq_cst);
    return left;
}

static inline void *tracking_end(void *block, uint64_t size, uint64_t left)
{
    atomic_signal_fence(memory_order_seq_cst);
    if (__builtin_expect(size >= left, false))
        return tracking_consider(block, size, left);
    tracking_countdown.left = left - size;
    return block;
}

// These two macros make the call, track the block that it returns, and evaluate to that block.
#define TRACKING_ALLOCATE(size, call) \
    ({ \
        uint64_t left_ = tracking_begin(); \
        tracking_end((call), (size), left_); \
    })

// A realloc to a size of 0 frees the block, so then a NULL result is not a failure.
#define TRACKING_REALLOCATE(old, size, call) \
    ({ \
        uint64_t left_ = tracking_begin(); \
        bool is_recorded_ = tracking_may_have_recorded(old), is_outer_ = !tracking_is_nested(left_); \
        if (is_recorded_) \
            tracking_note_free(is_outer_ ? WIRE_MOVING_BLOCK : WIRE_FREED, (old), 0); \
        void *block_ = (call); \
        if (is_recorded_ && is_outer_) \
            tracking_note_free(block_ || !(size) ? WIRE_MOVED : WIRE_NOT_MOVED, (old), 0); \
        tracking_end(block_, (size), left_); \
    })

// The size that calloc is asked for. On overflow it is UINT64_MAX, which no allocator grants.
static inline uint64_t tracking_product(uint64_t count, uint64_t size)
{
    return __builtin_mul_overflow(count, size, &size) ? UINT64_MAX : size;
}
