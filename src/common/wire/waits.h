// How waits travel from the agent (plait's library inside the profiled program) to the recorder (the plait
// process that writes the result). Times in "ticks" are the processor's counter, or CLOCK_MONOTONIC where
// that is not used.
//
// A wait that has ended is a record with a stack. One that is still open is only in its thread's slot in
// shared memory, which has what the recorder needs to take the stack from outside, without waking the thread.
#pragma once
#include <stdalign.h>
#include <stdatomic.h>

#include "common/arch/arch.h"
#include "common/cpython/frames.h"

// What is waited for.
enum wire_object {
    WIRE_ON_NOTHING,
    WIRE_ON_GIL,
    WIRE_ON_PYTHON_LOCK,
    WIRE_ON_SEMAPHORE,
    WIRE_ON_NAMED_SEMAPHORE,
    WIRE_ON_FUTEX,
    WIRE_ON_MUTEX,
    WIRE_ON_RWLOCK,
    WIRE_ON_CONDITION,
    WIRE_ON_BARRIER,
    WIRE_ON_DECLARED, // an object that the program says, through ITT, that it waits for
    WIRE_ON_THREAD,
    WIRE_ON_OTHER_GIL, // that of a subinterpreter
    WIRE_ON_CHILD,
    WIRE_ON_DESCRIPTOR,
    WIRE_ON_POLL_LIST,  // the target's `address` is poll's array, and its `identity` the length
    WIRE_ON_SELECT_SET, // the same, with the set of descriptors to read from
    WIRE_ON_EPOLL,      // whose descriptor is the address
    WIRE_ON_PATH,       // whose text is at the address
    WIRE_ON_LOOKUP,     // of a host, a user or a group, whose name may be at the address
    WIRE_ON_SYSTEM_V_QUEUE,
    WIRE_ON_SYSTEM_V_SEMAPHORE,
    WIRE_ON_KERNEL, // a page fault, a stop, or a call that plait does not know
    WIRE_OBJECT_COUNT,
};

static inline bool wire_is_lock(uint32_t object)
{
    return object >= WIRE_ON_PYTHON_LOCK && object <= WIRE_ON_THREAD;
}

static inline bool wire_is_poll(uint32_t object)
{
    return object >= WIRE_ON_POLL_LIST && object <= WIRE_ON_EPOLL;
}

static inline bool wire_is_named_by_text(uint32_t object)
{
    return object == WIRE_ON_PATH || object == WIRE_ON_LOOKUP;
}

enum { WIRE_WAIT_NAME = 160, WIRE_MOST_UNASKED = 14 };

struct wire_target {
    uint64_t address; // of the lock; for a descriptor its number, and for a child its pid
    // Usually the address again. It differs for a lock of Python 3.13, whose waiters each have a semaphore.
    // For a descriptor or a named semaphore it identifies the object in all processes.
    uint64_t identity;
    uint32_t object; // an enum wire_object
};

// The address that all waiters of one lock have in common.
static inline uint64_t wire_lock_of(struct wire_target target)
{
    return target.object == WIRE_ON_PYTHON_LOCK ? target.identity : target.address;
}

enum { WIRE_SEEN_EARLIER = -1 }; // in an earlier recording

struct wire_wait_slot {
    alignas(64) _Atomic uint64_t since_ticks; // 0 unless the thread is in a call that may block
    struct wire_target target;
    int32_t tid;
    uint64_t pthread, stack_low, stack_high;
    uint64_t greenlets; // the address of greenlet's thread-local variable, or 0
    uint64_t polled_at; // the end of its last epoll_wait, unless it is in one
    // For a thread that was already running when the agent was injected: the time of its first sample or
    // wrapped call, less all that it had spent on a CPU or in the scheduler's queue by then. 0 before that,
    // or WIRE_SEEN_EARLIER.
    _Atomic int64_t first_seen_less_busy_ns;
    // The callee-saved registers in the agent's wrapper of the call. No PC if that has made a tail call.
    struct arch_registers registers;
};

// WIRE_WAIT and WIRE_RELEASE. Followed by a wire_sample, whose time is the end.
// A WIRE_RELEASE that has nothing but a lock's address says that the lock has been destroyed. One of
// WIRE_ON_THREAD says that its thread is about to start another.
struct wire_wait {
    struct wire_target target;
    int64_t duration_ns; // from the start of this wait to its end
    // The time off the CPU, and the number of waits. If waits are too many to send all, both include those
    // that this one stands for.
    int64_t waited_ns, count;
    int64_t spun_ns;                       // of a wait declared through ITT: the part spent on the CPU
    uint64_t selves[CPYTHON_INNER_FRAMES]; // the first locals of the innermost Python frames
    uint32_t was_interrupted;              // by a signal
    uint32_t has_timed_out;                // only for a lock or a signal
    uint32_t is_still_open;                // as the recording ends
    uint64_t
        inner_lock;    // that of a threading.Condition in `selves[0]`, or the one that a semaphore stands for
    uint64_t listener; // the inode of a listening socket that is among what it waits for
    uint32_t lock_kind; // an enum cpython_lock_kind, with the first wait for a lock
    // For a wait that is seen from outside the process: the descriptors that are yet to be checked for being
    // listening sockets.
    uint32_t unasked_count;
    int32_t unasked[WIRE_MOST_UNASKED];
    char name[WIRE_WAIT_NAME]; // of a descriptor, or the text at the address
};

// The object that the user knows a Python lock by, such as a Queue, may be the `self` of a method on the
// stack.
static inline void wire_wait_add_selves(struct wire_wait *wait, const struct cpython_walk *walk)
{
    bool may_be_python = wait->target.object >= WIRE_ON_PYTHON_LOCK && wait->target.object <= WIRE_ON_FUTEX;
    for (size_t depth = 0; may_be_python && depth < CPYTHON_INNER_FRAMES; depth++)
        wait->selves[depth] = cpython_first_local(walk, depth);
}

// The identities of two sockets that are joined.
struct wire_socket_pair {
    uint64_t ends[2];
};

// A time between two calls of epoll_wait.
struct wire_unpolled {
    uint64_t from_ticks, to_ticks;
    int32_t tid;
};

// A thread's totals, in ticks: how long it has held the GIL, and how long other threads waited for it
// meanwhile.
struct wire_gil {
    uint64_t held, others_waited;
};
