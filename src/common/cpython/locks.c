#include "common/cpython/locks.h"

#include <limits.h>

#include "common/cpython/dicts.h"

// What follows the header of a SemLockObject, in Modules/_multiprocessing/semaphore.c.
struct shared_lock {
    uint64_t handle, last_thread;
    int32_t count, most, kind;
};

static enum cpython_lock_kind kind_of_shared(const struct cpython_objects *objects, uint64_t object)
{
    enum { RECURSIVE_MUTEX = 0 };
    struct shared_lock lock;
    if (!cpython_copy(objects, object + objects->runtime->offsets.object_size, &lock, sizeof lock))
        return CPYTHON_UNKNOWN_LOCK;
    if (lock.kind == RECURSIVE_MUTEX)
        return CPYTHON_SHARED_RLOCK;
    if (lock.most == 1)
        return CPYTHON_SHARED_LOCK;
    return lock.most == INT_MAX ? CPYTHON_SHARED_SEMAPHORE : CPYTHON_SHARED_BOUNDED_SEMAPHORE;
}

static enum cpython_lock_kind kind_of_type(const struct cpython_objects *objects, uint64_t object,
                                           uint64_t type)
{
    char name[CPYTHON_TYPE_NAME_ROOM];
    uint64_t name_address = cpython_field(objects, type, objects->runtime->offsets.type_name);
    if (!cpython_copy(objects, name_address, name, sizeof name))
        return CPYTHON_UNKNOWN_LOCK;
    name[sizeof name - 1] = '\0';
    if (strcmp(name, "_thread.lock") == 0 || strcmp(name, "thread.lock") == 0)
        return CPYTHON_LOCK;
    if (strcmp(name, "_thread.RLock") == 0)
        return CPYTHON_RLOCK;
    if (strcmp(name, "_multiprocessing.SemLock") == 0)
        return kind_of_shared(objects, object);
    return CPYTHON_UNKNOWN_LOCK;
}

// A word on the stack may still point to an object that has been freed. Such an object has no plausible
// reference count.
static bool is_alive(const struct cpython_objects *objects, uint64_t object)
{
    uint64_t references = cpython_field(objects, object, 0);
    return objects->runtime->free_threaded || (references && references <= UINT32_MAX);
}

static struct cpython_lock describe(const struct cpython_objects *objects, uint64_t object, uint64_t address)
{
    enum { MOST_BASES = 4 };
    uint64_t type = cpython_type_of(objects, object);
    for (int steps = 0; type && steps < MOST_BASES; steps++) {
        enum cpython_lock_kind kind = kind_of_type(objects, object, type);
        if (kind)
            return (struct cpython_lock){kind, type, address};
        type = cpython_field(objects, type, objects->runtime->offsets.type_base);
    }
    return (struct cpython_lock){0};
}

// Each look at a word takes a system call. Small numbers are no objects, and nor are addresses on the stack.
static bool may_be_object(uint64_t word, uint64_t sp)
{
    enum { NEAR = 16 << 10, ADDRESS_BITS = 52 };
    bool is_on_stack = word - sp + NEAR < 2 * (uint64_t)NEAR;
    return word > UINT16_MAX && word % sizeof word == 0 && !(word >> ADDRESS_BITS) && !is_on_stack;
}

struct cpython_lock cpython_lock_among(const struct cpython_objects *objects, uint64_t address, uint64_t sp,
                                       const uint64_t *words, size_t count)
{
    struct cpython_lock found = {0};
    // From 3.13 most locks are a PyMutex right behind the object's header.
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_PARKING_LOCKS))
        found = describe(objects, address - objects->runtime->offsets.object_size, address);
    for (size_t i = 0; !found.kind && i < count; i++)
        if (words[i] != address && may_be_object(words[i], sp) &&
            cpython_first_field(objects, words[i]) == address && is_alive(objects, words[i]))
            found = describe(objects, words[i], address);
    return found;
}

struct cpython_lock cpython_lock_of_condition(const struct cpython_objects *objects, uint64_t condition,
                                              struct cpython_known_types *known)
{
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_IS_PYTHON_2))
        return (struct cpython_lock){0};
    uint64_t type = cpython_type_of(objects, condition);
    if (!type || (type != known->condition && !cpython_attribute(objects, condition, "_waiters")))
        return (struct cpython_lock){0};
    uint64_t lock = cpython_attribute(objects, condition, "_lock");
    uint64_t address = cpython_lock_address(objects->runtime, lock, cpython_first_field(objects, lock));
    if (!known->lock.kind || cpython_type_of(objects, lock) != known->lock.type)
        known->lock = describe(objects, lock, address);
    if (known->lock.kind) {
        known->condition = type;
        known->lock.address = address;
    }
    return known->lock;
}
