// Where a type object keeps its C functions. The order of these members is the same in all of Python 3, since
// extension modules define types by position. SIGNAL-SAFE.
#pragma once
#include "common/cpython/objects.h"

// Words from tp_name.
enum cpython_slot {
    CPYTHON_SLOT_DEALLOC = 3,
    CPYTHON_SLOT_HASH = 12,
    CPYTHON_SLOT_TRAVERSE = 20,
    CPYTHON_SLOT_METHODS = 26,
    CPYTHON_SLOT_INIT = 34,
};

static inline uint64_t cpython_slot_address(const struct cpython_runtime *runtime, uint64_t type,
                                            enum cpython_slot slot)
{
    return type + runtime->offsets.type_name + slot * sizeof(uint64_t);
}
