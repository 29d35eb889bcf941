#include "target/agent/waits/lock_watch.h"

#include <errno.h>

#include "common/base/numbers.h"
#include "common/cpython/inner_locks.h"
#include "common/cpython/type_slots.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"

_Atomic uint64_t lock_watch_table[LOCK_WATCH_SETS][LOCK_WATCH_WAYS];

static void watch(uint64_t address)
{
    static _Atomic unsigned turn;
    _Atomic uint64_t *set = lock_watch_set(address);
    if (lock_watch_find(address))
        return;
    for (int way = 0; way < LOCK_WATCH_WAYS; way++)
        if (atomic_compare_exchange_strong(&set[way], &(uint64_t){0}, address))
            return;
    set[turn++ % LOCK_WATCH_WAYS] = address;
}

void lock_watch_end(uint64_t address)
{
    _Atomic uint64_t *place = address ? lock_watch_find(address) : NULL;
    if (!place)
        return;
    int target_errno = errno;
    *place = 0;
    if (agent_owns_process())
        channel_send(WIRE_RELEASE, &address, sizeof address);
    errno = target_errno;
}

void lock_watch_forget(void)
{
    for (int set = 0; set < LOCK_WATCH_SETS; set++)
        for (int way = 0; way < LOCK_WATCH_WAYS; way++)
            if (lock_watch_table[set][way]) // so that an unused page stays shared
                lock_watch_table[set][way] = 0;
}

// From Python 3.13, destroying a lock makes no call to libc, so these wrap its type's tp_dealloc.
typedef void destructor(void *object);
static destructor *_Atomic lock_destructor, *_Atomic rlock_destructor;

static void end_object(const void *object)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (!runtime)
        return;
    uint64_t first_field = cpython_word_in(object, runtime->offsets.object_size);
    lock_watch_end(cpython_lock_address(runtime, (uint64_t)object, first_field));
}

static void destroy_lock(void *object)
{
    end_object(object);
    lock_destructor(object);
}

static void destroy_rlock(void *object)
{
    end_object(object);
    rlock_destructor(object);
}

// The waiting thread has a reference to the object, and so to its type. Each interpreter has a type of its
// own, but with the same destructor.
static void stand_before_destructor(const struct cpython_runtime *runtime, struct cpython_lock lock)
{
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_PARKING_LOCKS) ||
        (lock.kind != CPYTHON_LOCK && lock.kind != CPYTHON_RLOCK))
        return;
    destructor *_Atomic *slot =
        (destructor * _Atomic *)cpython_slot_address(runtime, lock.type, CPYTHON_SLOT_DEALLOC);
    destructor *_Atomic *kept = lock.kind == CPYTHON_LOCK ? &lock_destructor : &rlock_destructor;
    destructor *ours = lock.kind == CPYTHON_LOCK ? destroy_lock : destroy_rlock;
    destructor *theirs = *slot, *none = NULL;
    if (theirs == ours)
        return;
    atomic_compare_exchange_strong(kept, &none, theirs);
    if (*kept == theirs)
        atomic_compare_exchange_strong(slot, &theirs, ours);
}

// Looks for the Python object that owns the lock at `address`, among the pointers in the registers and on the
// stack. The thread's wait slot still has the registers with which the wrapper began.
static struct cpython_lock find_object(const struct agent_thread *self, const struct cpython_objects *objects,
                                       uint64_t address)
{
    const struct arch_registers *registers = &self->waits.slot->registers;
    uint64_t sp = registers->value[ARCH_SP];
    struct cpython_lock found = cpython_lock_among(objects, address, sp, registers->value, ARCH_REGISTERS);
    if (found.kind || sp < self->stack_low || sp >= self->stack_high)
        return found;
    size_t count = MIN((self->stack_high - sp) / sizeof sp, CPYTHON_LOCK_SEARCH_WORDS);
    return cpython_lock_among(objects, address, sp, (const uint64_t *)sp, count);
}

// `owner` is the `self` of the innermost Python frame. If it is a Condition or a Thread, this returns the
// address of its inner lock. The answer is cached, since looking into an object takes many system calls, and
// most threads wait for the same one again and again.
static uint64_t find_inner_lock(struct agent_thread *self, const struct cpython_objects *objects,
                                uint64_t owner)
{
    struct last_owner *last = &self->waits.last_owner;
    uint64_t code = self->python.walk.count ? self->python.frames[0].value : 0;
    if (last->object == owner && last->code == code &&
        (!last->inner_lock || lock_watch_find(last->inner_lock)))
        return last->inner_lock;
    struct cpython_lock inner =
        cpython_inner_lock(objects, owner, self->python.walk.inner_frames[0], &self->waits.known_types);
    stand_before_destructor(objects->runtime, inner);
    *last = (struct last_owner){owner, code, inner.address};
    return inner.address;
}

// From Python 3.13 a thread that waits for a lock parks on a semaphore in its own stack, and the word before
// that semaphore is the lock's address. The wrapper reads that word only for callers that it knows to be the
// interpreter, which it does not if that was loaded by dlopen. This covers that case: it returns the address
// if a lock is there, or else 0.
static uint64_t find_parked_for(struct agent_thread *self, const struct cpython_objects *objects,
                                struct wire_wait *record)
{
    uint64_t semaphore = record->target.address;
    bool is_in_a_caller =
        self->stack_low <= (uint64_t)record && (uint64_t)record < semaphore && semaphore < self->stack_high;
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_PARKING_LOCKS) || python_image.end ||
        !is_in_a_caller)
        return 0;
    uint64_t address = ((const uint64_t *)semaphore)[-1];
    if (!address || lock_watch_find(address))
        return address;
    struct cpython_lock lock = find_object(self, objects, address);
    stand_before_destructor(objects->runtime, lock);
    record->lock_kind = lock.kind;
    return lock.kind ? address : 0;
}

// From Python 3.13, Thread.join ends with a pthread_join. That wait is for the same object as the one before.
static void find_joined_thread(struct agent_thread *self, const struct cpython_objects *objects,
                               struct wire_wait *record)
{
    uint64_t owner = cpython_first_local(&self->python.walk, 0);
    record->inner_lock = find_inner_lock(self, objects, owner);
    if (record->inner_lock)
        record->selves[0] = owner;
}

void lock_watch_add(struct agent_thread *self, struct wire_wait *record)
{
    // `target.object` is the kind of thing waited for. `identity` is the address that all waiters of a lock
    // share.
    uint32_t object = record->target.object;
    uint64_t address = object == WIRE_ON_NAMED_SEMAPHORE ? record->target.address : record->target.identity;
    if (!wire_is_lock(object) || !address)
        return;
    struct cpython_objects objects = {python_runtime(), &self->python.reader.memory};
    bool may_be_python = objects.runtime && self->python.walk.count && object <= WIRE_ON_NAMED_SEMAPHORE;
    if (objects.runtime && self->python.walk.count && object == WIRE_ON_THREAD)
        find_joined_thread(self, &objects, record);
    if (may_be_python && object != WIRE_ON_NAMED_SEMAPHORE)
        record->inner_lock = find_inner_lock(self, &objects, record->selves[0]);
    if (may_be_python && !record->inner_lock && object == WIRE_ON_SEMAPHORE)
        record->inner_lock = find_parked_for(self, &objects, record);
    if (may_be_python && !record->inner_lock && !lock_watch_find(address)) {
        struct cpython_lock lock = find_object(self, &objects, address);
        stand_before_destructor(objects.runtime, lock);
        record->lock_kind = lock.kind;
    }
    watch(record->inner_lock ? record->inner_lock : address);
}
