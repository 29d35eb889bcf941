// Wrappers of the calls that wait for other threads, and of those that end such a wait.
#include <errno.h>

#include "agent/blocking.h"
#include "agent/gil.h"
#include "agent/waiters.h"

#define AT(address, kind) ((struct wire_target){(uint64_t)(address), (uint64_t)(address), (kind)})

#define WAIT_FOR(name, wait) \
    ({ \
        struct waiters_entry *entry_ = waiters_join(&(wait)); \
        long result_ = NEXT(name); \
        waiters_leave(entry_); \
        waiting_end(&(wait)); \
        result_; \
    })

// A lock that is free costs no reading of the counter.
#define LOCK(name, attempt, kind) \
    WRAP_IF(name, NULL, !gil_has((uint64_t)a)) \
    { \
        long outcome = NEXT(attempt); \
        if ((int)outcome != EBUSY) \
            return outcome; \
        struct wait wait = waiting_begin(AT(a, kind)); \
        return WAIT_FOR(name, wait); \
    }

#define TIMED(name, kind) \
    WRAP(name, NULL) \
    { \
        struct wait wait = waiting_begin(AT(a, kind)); \
        return WAIT_FOR(name, wait); \
    }

#define RELEASE(name, version) \
    WRAP_IF(name, version, waiters_may_have((uint64_t)a)) \
    { \
        waiters_before_release((uint64_t)a); \
        return NEXT(name); \
    }

// From Python 3.13 a thread parks on a semaphore in its own stack, in a struct wait_entry of
// Python/parking_lot.c. Before it stand the lock's address, and a pointer to the state of one attempt
// to lock, which begins with a time and lasts through all its parkings.
static void identify(struct agent_thread *self, const void *caller, struct wait *wait)
{
    const struct cpython_runtime *runtime = python_runtime();
    uint64_t address = wait->target.address, here = (uint64_t)__builtin_frame_address(0);
    if (!runtime || !python_has_code_at((uint64_t)caller))
        return;
    wait->target.object = WIRE_ON_PYTHON_LOCK;
    if (runtime->minor < 13 || address < here || address - here > 4096)
        return;
    uint64_t state = ((const uint64_t *)address)[-2],
             attempt = state > address && state - address < 4096 ? *(const uint64_t *)state : 0;
    wait->target.identity = ((const uint64_t *)address)[-1];
    wait->goes_on = attempt && attempt == self->waits.last_parking;
    self->waits.last_parking = attempt;
}

#define SEMAPHORE(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = {waiting_thread(), AT(a, WIRE_ON_SEMAPHORE), 0, false}; \
        if (!wait.self) \
            return NEXT(name); \
        identify(wait.self, __builtin_return_address(0), &wait); \
        wait.self->waits.gil.let_go_at = wait.self->waits.gil.ready_at = 0; \
        waiting_publish(wait.self, wait.target, wait.since_ticks = lane_ticks()); \
        return WAIT_FOR(name, wait); \
    }

// A wait for the GIL has many rounds, and ends when the thread signals that it has it. One without
// a timeout is that of a thread that was asked to let go, until the other has taken over.
#define CONDITION(name, version, is_timed) \
    WRAP(name, version) \
    { \
        struct agent_thread *self = waiting_thread(); \
        bool for_gil = gil_has((uint64_t)a); \
        if (for_gil && (is_timed)) { \
            waiting_publish(self, AT(0, WIRE_ON_GIL), gil_begin_waiting(self, (uint64_t)a)); \
            long result = NEXT(name); \
            atomic_signal_fence(memory_order_seq_cst); /* no tail call: the slot points into this frame */ \
            return result; \
        } \
        struct wait wait = waiting_begin(for_gil ? AT(0, WIRE_ON_GIL) : AT(a, WIRE_ON_CONDITION)); \
        wait.goes_on = for_gil; \
        return WAIT_FOR(name, wait); \
    }

WRAP(pthread_cond_signal, CONDITION_VERSION)
{
    struct agent_thread *self = waiting_thread();
    if (self && gil_has((uint64_t)a))
        gil_before_signal(self, (uint64_t)a);
    else
        waiters_before_release((uint64_t)a);
    return NEXT(pthread_cond_signal);
}

NEXT_CALL(pthread_mutex_trylock, NULL);
NEXT_CALL(pthread_rwlock_tryrdlock, NULL);
NEXT_CALL(pthread_rwlock_trywrlock, NULL);

// clang-format off
LOCK(pthread_mutex_lock, pthread_mutex_trylock, WIRE_ON_MUTEX)
LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, WIRE_ON_RWLOCK)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, WIRE_ON_RWLOCK)
TIMED(pthread_mutex_timedlock, WIRE_ON_MUTEX)
TIMED(pthread_barrier_wait, WIRE_ON_BARRIER)
TIMED(pthread_join, WIRE_ON_THREAD)
SEMAPHORE(sem_wait) SEMAPHORE(sem_timedwait) SEMAPHORE(sem_clockwait)
CONDITION(pthread_cond_wait, CONDITION_VERSION, false)
CONDITION(pthread_cond_timedwait, CONDITION_VERSION, true)
CONDITION(pthread_cond_clockwait, NULL, true)

RELEASE(pthread_mutex_unlock, NULL)
RELEASE(pthread_rwlock_unlock, NULL)
RELEASE(pthread_cond_broadcast, CONDITION_VERSION)
RELEASE(sem_post, NULL)
