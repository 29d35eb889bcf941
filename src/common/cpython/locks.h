// Finds the Python object behind a lock that a thread waits for, without calling the interpreter. Any address
// may be invalid. SIGNAL-SAFE.
//
// A lock's address is that of its semaphore, or from Python 3.13 that of its PyMutex.
#pragma once
#include "common/cpython/objects.h"

enum cpython_lock_kind {
    CPYTHON_UNKNOWN_LOCK,
    CPYTHON_LOCK,
    CPYTHON_RLOCK,
    // These are multiprocessing's.
    CPYTHON_SHARED_LOCK,
    CPYTHON_SHARED_RLOCK,
    CPYTHON_SHARED_SEMAPHORE,
    CPYTHON_SHARED_BOUNDED_SEMAPHORE,
    CPYTHON_LOCK_KIND_COUNT,
};

struct cpython_lock {
    enum cpython_lock_kind kind;
    uint64_t type; // the object's, or the base that it has from the standard library
    uint64_t address;
};

// The address of a lock object's lock, given the first word after the object's header.
static inline uint64_t cpython_lock_address(const struct cpython_runtime *runtime, uint64_t object,
                                            uint64_t first_field)
{
    bool is_pointer = first_field > UINT16_MAX; // a PyMutex in the object itself is one byte
    return is_pointer ? first_field : object + runtime->offsets.object_size;
}

// Finds the object whose lock is at `address`. The function that waits needs that object afterwards, so it
// has a pointer to it in a register or on its stack. `words` are values from there, and `sp` is the stack
// pointer. Returns all zeros if no word points to the object.
enum { CPYTHON_LOCK_SEARCH_WORDS = 192 };
struct cpython_lock cpython_lock_among(const struct cpython_objects *objects, uint64_t address, uint64_t sp,
                                       const uint64_t *words, size_t count);

// The types that were last met, which saves most of the reading. All zeros at first.
struct cpython_known_types {
    uint64_t condition;
    struct cpython_lock lock;
};

// The lock inside a threading.Condition. All zeros for any other object.
struct cpython_lock cpython_lock_of_condition(const struct cpython_objects *objects, uint64_t condition,
                                              struct cpython_known_types *known);
