// Wrappers of the pthread calls that wait for other threads, and of those that end such a wait.
//
// WRAP and WRAP_IF define a wrapper, in which `a` to `f` are the call's arguments and NEXT calls the real
// function. CALL_AS_WAITER times a call, and meanwhile lists its lock as waited for, so that the thread which
// releases it records its stack. Destroying such a lock is reported, since its address may be reused.
#include <errno.h>
#include <threads.h>

#include "target/agent/waits/gil.h"
#include "target/agent/waits/lock_watch.h"
#include "target/agent/waits/waiters.h"
#include "target/agent/waits/wrapper.h"

NEXT_CALL(mtx_trylock, NULL);
NEXT_CALL(pthread_mutex_trylock, NULL);
NEXT_CALL(pthread_rwlock_tryrdlock, NULL);
NEXT_CALL(pthread_rwlock_trywrlock, NULL);

// A lock that is free costs no reading of the counter, because the wrapper first tries to take it. The
// program has not asked for that attempt, so it is made only where it does just what the lock's own first
// step does.
#define LOCK(name, attempt, may_attempt, busy, kind) \
    WRAP_IF(name, NULL, !gil_contains((uint64_t)a)) \
    { \
        long outcome = (may_attempt) ? NEXT(attempt) : (busy); \
        if ((int)outcome != (busy)) \
            return outcome; \
        struct wait wait = wait_timer_begin(ADDRESS_TARGET(a, kind)); \
        return CALL_AS_WAITER(wait, NEXT(name)); \
    }

#define TIMED(name, kind) \
    WRAP(name, NULL) \
    { \
        struct wait wait = wait_timer_begin(ADDRESS_TARGET(a, kind)); \
        return CALL_AS_WAITER(wait, NEXT(name)); \
    }

#define RELEASE(name, version) \
    WRAP_IF(name, version, waiters_may_have((uint64_t)a)) \
    { \
        waiters_before_release((uint64_t)a); \
        return NEXT(name); \
    }

#define DESTROY(name, version) \
    WRAP_IF(name, version, lock_watch_find((uint64_t)a)) \
    { \
        lock_watch_end((uint64_t)a); \
        return NEXT(name); \
    }

// From Python 3.12 a subinterpreter can have a GIL of its own, outside _PyRuntime. Its mutex follows its
// condition variable.
static inline bool is_other_gil(long condition, long mutex, const void *caller)
{
    if (mutex != condition + (long)sizeof(pthread_cond_t) || !python_has_code_at((uint64_t)caller))
        return false;
    const struct cpython_runtime *runtime = python_runtime();
    return runtime && cpython_has_trait(runtime->minor, CPYTHON_HAS_GIL_PER_INTERPRETER) &&
           !runtime->free_threaded;
}

// The interpreter waits for a GIL in rounds with a timeout. Together they count as one wait.
static long wait_for_other_gil(libc_function *call, SIX_PARAMETERS)
{
    struct wait wait = wait_timer_begin(ADDRESS_TARGET(a, WIRE_ON_OTHER_GIL));
    struct wait_state *state = &wait.self->waits;
    wait.is_continuation = state->last_parking == (uint64_t)a;
    long result = CALL_AS_WAITER(wait, call(SIX_ARGUMENTS));
    state->last_parking = (int)result == ETIMEDOUT ? (uint64_t)a : 0;
    return result;
}

// A wait for the GIL has many timed rounds, and ends when the thread signals that it has the GIL. An untimed
// wait on the GIL's condition variable is made by a thread that was asked to drop the GIL, until another has
// taken it.
#define CONDITION(name, version, is_timed) \
    WRAP_AND_ADOPT(name, version) \
    { \
        struct agent_thread *self = wait_timer_thread(); \
        bool for_gil = gil_contains((uint64_t)a); \
        if (for_gil && (is_timed)) { \
            wait_timer_publish(self, ADDRESS_TARGET(0, WIRE_ON_GIL), gil_begin_waiting(self, (uint64_t)a)); \
            long result = NEXT(name); \
            atomic_signal_fence(memory_order_seq_cst); /* no tail call: the slot points into this frame */ \
            return result; \
        } \
        if (!for_gil && is_other_gil(a, b, __builtin_return_address(0))) \
            return wait_for_other_gil(wrapper_next(&next_##name), SIX_ARGUMENTS); \
        struct wait wait = wait_timer_begin(for_gil ? ADDRESS_TARGET(0, WIRE_ON_GIL) \
                                                    : ADDRESS_TARGET(a, WIRE_ON_CONDITION)); \
        long result = CALL_AS_WAITER(wait, NEXT(name)); \
        self->waits.gil.was_forced_off = for_gil && !self->waits.short_in_a_row; \
        return result; \
    }

WRAP_IF(pthread_cond_signal, CONDITION_VERSION, !gil_follow_quickly(this_thread, (uint64_t)a))
{
    struct agent_thread *self = wait_timer_thread();
    if (gil_contains((uint64_t)a))
        gil_before_signal(self, (uint64_t)a);
    else
        waiters_before_release((uint64_t)a);
    return NEXT(pthread_cond_signal);
}

// Each thread that arrives ends a stretch of the others' waits.
WRAP(pthread_barrier_wait, NULL)
{
    struct wait wait = wait_timer_begin(ADDRESS_TARGET(a, WIRE_ON_BARRIER));
    waiters_before_release((uint64_t)a);
    return CALL_AS_WAITER(wait, NEXT(pthread_barrier_wait));
}

// In glibc, trylock takes another path than lock for robust mutexes and those with a priority protocol. On a
// robust one that cannot be recovered, it leaves the mutex locked for ever.
static inline bool is_plain_mutex(long address)
{
    enum { ROBUST = 16, INHERITS_PRIORITY = 32, PROTECTS_PRIORITY = 64 };
    int kind = ((const pthread_mutex_t *)address)->__data.__kind;
    return !(kind & (ROBUST | INHERITS_PRIORITY | PROTECTS_PRIORITY));
}

// clang-format off
TIMED(pthread_rwlock_clockrdlock, WIRE_ON_RWLOCK) TIMED(pthread_rwlock_clockwrlock, WIRE_ON_RWLOCK)

// Before glibc 2.30 an attempt on a rwlock can leave other threads asleep for ever (glibc's bug 23844). That
// version also brought the two calls above.
static inline bool rwlocks_may_be_tried(void)
{
    return atomic_load_explicit(&next_pthread_rwlock_clockrdlock.function, memory_order_relaxed) != NULL;
}

LOCK(pthread_mutex_lock, pthread_mutex_trylock, is_plain_mutex(a), EBUSY, WIRE_ON_MUTEX)
LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, rwlocks_may_be_tried(), EBUSY, WIRE_ON_RWLOCK)
LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, rwlocks_may_be_tried(), EBUSY, WIRE_ON_RWLOCK)
TIMED(pthread_mutex_timedlock, WIRE_ON_MUTEX)
TIMED(pthread_mutex_clocklock, WIRE_ON_MUTEX)
TIMED(pthread_rwlock_timedrdlock, WIRE_ON_RWLOCK) TIMED(pthread_rwlock_timedwrlock, WIRE_ON_RWLOCK)
TIMED(pthread_join, WIRE_ON_THREAD) TIMED(pthread_timedjoin_np, WIRE_ON_THREAD)
TIMED(pthread_clockjoin_np, WIRE_ON_THREAD)
CONDITION(pthread_cond_wait, CONDITION_VERSION, false)
CONDITION(pthread_cond_timedwait, CONDITION_VERSION, true)
CONDITION(pthread_cond_clockwait, NULL, true)

RELEASE(pthread_mutex_unlock, NULL)
RELEASE(pthread_rwlock_unlock, NULL)
RELEASE(pthread_cond_broadcast, CONDITION_VERSION)

DESTROY(pthread_mutex_destroy, NULL) DESTROY(pthread_rwlock_destroy, NULL) DESTROY(pthread_barrier_destroy, NULL)
DESTROY(pthread_cond_destroy, CONDITION_VERSION) DESTROY(sem_destroy, NULL)

// C11's calls reach those of POSIX inside libc, past their wrappers.
LOCK(mtx_lock, mtx_trylock, !next_mtx_trylock.clashing, thrd_busy, WIRE_ON_MUTEX) TIMED(mtx_timedlock, WIRE_ON_MUTEX)
TIMED(cnd_wait, WIRE_ON_CONDITION) TIMED(cnd_timedwait, WIRE_ON_CONDITION) TIMED(thrd_join, WIRE_ON_THREAD)
RELEASE(mtx_unlock, NULL) RELEASE(cnd_signal, NULL) RELEASE(cnd_broadcast, NULL)
DESTROY(mtx_destroy, NULL) DESTROY(cnd_destroy, NULL)
