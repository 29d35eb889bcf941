// Wrappers that time the waits on semaphores, of which Python and multiprocessing make their locks. In a
// wrapper, `a` is the call's first argument and NEXT calls the real function. A post that ends a wait records
// its stack.
#include <semaphore.h>

#include "common/base/hash.h"
#include "target/agent/core/ticks.h"
#include "target/agent/waits/lock_watch.h"
#include "target/agent/waits/waiters.h"
#include "target/agent/waits/wrapper.h"

// Maps the address of a named semaphore to a hash of its name, its `identity`. Each process maps such a
// semaphore to a page of its own, so only the name is common to them. One that finds no place here is taken
// for a private one.
enum { NAMED_PLACES = 4096, NAMED_PROBES = 8 };
static struct named {
    _Atomic uint64_t address, identity;
} named[NAMED_PLACES];

// Mappings often lie a round distance apart, so their addresses need a real hash.
static struct named *place_of(uint64_t address, uint64_t probe)
{
    return &named[(hash_word(0, address) + probe) % NAMED_PLACES];
}

static struct named *find_named(uint64_t address)
{
    for (uint64_t probe = 0; probe < NAMED_PROBES; probe++)
        if (place_of(address, probe)->address == address)
            return place_of(address, probe);
    return NULL;
}

static inline bool is_named(uint64_t address)
{
    return address && address % 4096 == 0 && find_named(address);
}

static struct wire_target named_target(uint64_t address)
{
    const struct named *place = find_named(address);
    return (struct wire_target){address, place ? place->identity : 0, WIRE_ON_NAMED_SEMAPHORE};
}

static void add_named(uint64_t address, uint64_t identity)
{
    for (uint64_t probe = 0; probe < NAMED_PROBES && !find_named(address); probe++)
        atomic_compare_exchange_strong(&place_of(address, probe)->address, &(uint64_t){0}, address);
    struct named *place = find_named(address);
    if (place)
        place->identity = identity;
}

WRAP(sem_open, NULL)
{
    uint64_t address = (uint64_t)NEXT(sem_open);
    if ((sem_t *)address != SEM_FAILED) {
        const char *name = (const char *)a + strspn((const char *)a, "/");
        add_named(address, hash_bytes(0, name, strlen(name)));
    }
    return (long)address;
}

WRAP_IF(sem_close, NULL, is_named((uint64_t)a))
{
    struct named *place = find_named((uint64_t)a);
    if (place)
        place->address = 0;
    lock_watch_end((uint64_t)a);
    return NEXT(sem_close);
}

// glibc counts a semaphore's waiters, of all processes, in the upper half of its first word.
static inline bool has_waiters(uint64_t address)
{
    return atomic_load_explicit((_Atomic uint64_t *)address, memory_order_relaxed) >> 32;
}

// The semaphore is asked first. The call reads it anyway, but a program that uses many locks in turn, such as
// those of futures, would miss the cache at each look into the table.
WRAP_IF(sem_post, NULL, has_waiters((uint64_t)a) && (waiters_may_have((uint64_t)a) || is_named((uint64_t)a)))
{
    struct agent_thread *self = this_thread;
    if (!is_named((uint64_t)a))
        waiters_before_release((uint64_t)a);
    else if (wait_timer_note_release(self, named_target((uint64_t)a), self->waits.posted_at))
        self->waits.posted_at = ticks_now();
    return NEXT(sem_post);
}

// From Python 3.13 a thread parks on a semaphore in its own stack, in a struct wait_entry of
// Python/parking_lot.c. Before it stand the lock's address, and a pointer to the state of one attempt
// to lock, which begins with a time and lasts through all its parkings.
static struct wire_target identify(uint64_t address, const void *caller, bool *is_continuation)
{
    const struct cpython_runtime *runtime = python_runtime();
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    if (is_named(address))
        return named_target(address);
    if (!runtime || !python_has_code_at((uint64_t)caller))
        return ADDRESS_TARGET(address, WIRE_ON_SEMAPHORE);
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_PARKING_LOCKS) || address < here ||
        address - here > 4096)
        return ADDRESS_TARGET(address, WIRE_ON_PYTHON_LOCK);
    uint64_t state = ((const uint64_t *)address)[-2],
             attempt = state > address && state - address < 4096 ? *(const uint64_t *)state : 0;
    *is_continuation = attempt && attempt == this_thread->waits.last_parking;
    this_thread->waits.last_parking = attempt;
    return (struct wire_target){address, ((const uint64_t *)address)[-1], WIRE_ON_PYTHON_LOCK};
}

#define SEMAPHORE(name) \
    WRAP(name, NULL) \
    { \
        bool is_continuation = false; \
        struct wait wait = \
            wait_timer_begin(identify((uint64_t)a, __builtin_return_address(0), &is_continuation)); \
        wait.is_continuation = is_continuation; \
        return CALL_AS_WAITER(wait, NEXT(name)); \
    }

// clang-format off
SEMAPHORE(sem_wait) SEMAPHORE(sem_timedwait) SEMAPHORE(sem_clockwait)
