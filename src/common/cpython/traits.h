// What differs between CPython's versions, other than the offsets in layout.h: a table that gives each trait
// the versions that have it. Other code asks for a trait, and never compares version numbers. SIGNAL-SAFE.
#pragma once
#include <stdbool.h>
#include <stdint.h>

// A version is known here by its minor number in Python 3. Python 2 counts as 0, and so is the oldest.
static inline uint32_t cpython_minor_of(uint32_t version_hex)
{
    return version_hex >> 24 == 3 ? version_hex >> 16 & 0xff : 0;
}

enum cpython_trait {
    // The interpreter as a whole.
    CPYTHON_IS_PYTHON_2,                 // Strings are bytes, and threading's attributes have mangled names
    CPYTHON_HAS_RUNTIME_STRUCT,          // Its global variables are gathered in _PyRuntime
    CPYTHON_HAS_UNSTABLE_RUNTIME_STRUCT, // Members of _PyRuntime moved between patch releases
    CPYTHON_HAS_PATCH_LEVEL,             // Py_Version states the whole version
    CPYTHON_HAS_DEBUG_OFFSETS,           // _Py_DebugOffsets states where its own fields are
    CPYTHON_HAS_GC_FLAG,                 // plait can find the flag that is set during a garbage collection
    CPYTHON_HAS_JIT,                     // It can be built with a JIT compiler
    CPYTHON_HAS_ALLOCATOR_HOOKS,         // PyMem_SetAllocator exists
    CPYTHON_REPORTS_INITIALIZED_LAST,    // Py_IsInitialized is false until start-up is over
    CPYTHON_OVERLOOKS_SIGNALS,           // The main thread may not notice a signal that another one caught

    // Frames and code objects.
    CPYTHON_HAS_FRAME_OBJECTS,     // Each frame is an object, and has its own run of the eval loop
    CPYTHON_COUNTS_INSTRUCTIONS,   // A frame's position is in two-byte instructions, not in bytes
    CPYTHON_HAS_QUALIFIED_NAMES,   // A method's code is named Class.method
    CPYTHON_HAS_CODE_VERSIONS,     // co_version tells apart code objects that reuse an address
    CPYTHON_HAS_IMMORTAL_OBJECTS,  // A live object may have a huge reference count
    CPYTHON_HAS_SIGNED_LINE_STEPS, // A line table can step back to an earlier line
    CPYTHON_HAS_LINE_RANGES,       // The line table is that of PEP 626, in place of co_lnotab
    CPYTHON_HAS_LOCATION_TABLE,    // The line table is that of PEP 657, with columns
    CPYTHON_HAS_COMPARISON_MASKS,  // The low four bits of COMPARE_OP's argument are a mask
    CPYTHON_HAS_COMPARISON_FLAG,   // The bit above those asks for a bool

    // Ways to follow the calls of a function.
    CPYTHON_CAN_FOLLOW_CALLS,             // Audit hooks exist, which --range-function needs
    CPYTHON_HAS_TWO_ARGUMENT_EVALUATOR,   // A frame evaluator (PEP 523) has no thread state and no setter
    CPYTHON_EVALUATES_INTERPRETER_FRAMES, // plait's frame evaluator is given a _PyInterpreterFrame
    CPYTHON_HAS_MONITORING,               // sys.monitoring exists, so plait needs no frame evaluator

    // Locks.
    CPYTHON_HAS_FOLLOWABLE_GIL,      // The GIL lies in _PyRuntime, where plait recognises it
    CPYTHON_HAS_GIL_PER_INTERPRETER, // A subinterpreter may have a GIL of its own
    CPYTHON_HAS_PARKING_LOCKS,       // A lock is a PyMutex, and each waiter has its own semaphore

    // Dictionaries and attributes.
    CPYTHON_HAS_COMPACT_DICTS,         // A dict has an array of indices before its entries
    CPYTHON_HAS_SIPHASH_1_3,           // Strings are hashed with SipHash-1-3, not SipHash-2-4
    CPYTHON_HAS_VALUES_POINTER,        // An instance has a separate pointer to its attributes' values
    CPYTHON_HAS_TAGGED_VALUES_POINTER, // That pointer shares the dict's word, and has its low bit set

    // Generators and asyncio.
    CPYTHON_HAS_AWAITING_STATE,      // A generator's state tells an await from a yield
    CPYTHON_HAS_VALUE_ABOVE_AWAITED, // The awaited object is second on the stack of values
    CPYTHON_HAS_TASK_SET,            // asyncio.tasks keeps a weak set of tasks
    CPYTHON_HAS_TASK_NAMES,          // Tasks have names
    CPYTHON_HAS_LAZY_TASK_NAMES,     // A task that was given no name keeps only its number
    CPYTHON_HAS_EAGER_TASKS,         // There are two sets: _scheduled_tasks and _eager_tasks
    CPYTHON_HAS_MANAGED_FUTURE_DICT, // A future's dict lies outside its C structure
    CPYTHON_HAS_LINKED_TASKS,        // Tasks that C implements are in linked lists

    CPYTHON_TRAIT_COUNT,
};

#define CPYTHON_ONWARDS UINT32_MAX

// The table is in the header so that each question compiles to one comparison.
static const struct cpython_minor_range {
    uint32_t first, last;
} cpython_versions_with[CPYTHON_TRAIT_COUNT] = {
    [CPYTHON_IS_PYTHON_2] = {0, 0},
    [CPYTHON_HAS_RUNTIME_STRUCT] = {7, CPYTHON_ONWARDS},
    [CPYTHON_HAS_UNSTABLE_RUNTIME_STRUCT] = {7, 7},
    [CPYTHON_HAS_PATCH_LEVEL] = {11, CPYTHON_ONWARDS},
    [CPYTHON_HAS_DEBUG_OFFSETS] = {13, CPYTHON_ONWARDS},
    [CPYTHON_HAS_GC_FLAG] = {7, CPYTHON_ONWARDS},
    [CPYTHON_HAS_JIT] = {13, CPYTHON_ONWARDS},
    [CPYTHON_HAS_ALLOCATOR_HOOKS] = {1, CPYTHON_ONWARDS},
    [CPYTHON_REPORTS_INITIALIZED_LAST] = {7, CPYTHON_ONWARDS},
    [CPYTHON_OVERLOOKS_SIGNALS] = {9, 12},

    [CPYTHON_HAS_FRAME_OBJECTS] = {0, 10},
    [CPYTHON_COUNTS_INSTRUCTIONS] = {10, 10},
    [CPYTHON_HAS_QUALIFIED_NAMES] = {11, CPYTHON_ONWARDS},
    [CPYTHON_HAS_CODE_VERSIONS] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_IMMORTAL_OBJECTS] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_SIGNED_LINE_STEPS] = {6, CPYTHON_ONWARDS},
    [CPYTHON_HAS_LINE_RANGES] = {10, 10},
    [CPYTHON_HAS_LOCATION_TABLE] = {11, CPYTHON_ONWARDS},
    [CPYTHON_HAS_COMPARISON_MASKS] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_COMPARISON_FLAG] = {13, CPYTHON_ONWARDS},

    [CPYTHON_CAN_FOLLOW_CALLS] = {8, CPYTHON_ONWARDS},
    [CPYTHON_HAS_TWO_ARGUMENT_EVALUATOR] = {8, 8},
    [CPYTHON_EVALUATES_INTERPRETER_FRAMES] = {11, 11},
    [CPYTHON_HAS_MONITORING] = {12, CPYTHON_ONWARDS},

    [CPYTHON_HAS_FOLLOWABLE_GIL] = {7, CPYTHON_ONWARDS},
    [CPYTHON_HAS_GIL_PER_INTERPRETER] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_PARKING_LOCKS] = {13, CPYTHON_ONWARDS},

    [CPYTHON_HAS_COMPACT_DICTS] = {6, CPYTHON_ONWARDS},
    [CPYTHON_HAS_SIPHASH_1_3] = {11, CPYTHON_ONWARDS},
    [CPYTHON_HAS_VALUES_POINTER] = {11, 11},
    [CPYTHON_HAS_TAGGED_VALUES_POINTER] = {12, 12},

    [CPYTHON_HAS_AWAITING_STATE] = {13, CPYTHON_ONWARDS},
    [CPYTHON_HAS_VALUE_ABOVE_AWAITED] = {15, CPYTHON_ONWARDS},
    [CPYTHON_HAS_TASK_SET] = {7, CPYTHON_ONWARDS},
    [CPYTHON_HAS_TASK_NAMES] = {8, CPYTHON_ONWARDS},
    [CPYTHON_HAS_LAZY_TASK_NAMES] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_EAGER_TASKS] = {12, CPYTHON_ONWARDS},
    [CPYTHON_HAS_MANAGED_FUTURE_DICT] = {13, CPYTHON_ONWARDS},
    [CPYTHON_HAS_LINKED_TASKS] = {14, CPYTHON_ONWARDS},
};

__attribute__((always_inline)) static inline bool cpython_has_trait(uint32_t minor, enum cpython_trait trait)
{
    struct cpython_minor_range range = cpython_versions_with[trait];
    if (range.first == range.last)
        return minor == range.first;
    return minor >= range.first && minor <= range.last;
}
