// Recognises a CPython runtime by the symbols that it exports, whatever its file is called.
// SIGNAL-SAFE.
#pragma once
#include "cpython/layout.h"
#include "cpython/memory.h"

enum cpython_symbol {
    CPYTHON_RUNTIME,
    CPYTHON_CODE_TYPE,
    CPYTHON_VERSION,
    CPYTHON_SINCE_3_8,
    CPYTHON_SINCE_3_9,
    CPYTHON_SINCE_3_10,
    CPYTHON_IF_FREE_THREADED,
    CPYTHON_IF_TRACING_REFERENCES,
    CPYTHON_TEXT_FROM_STRING,
    CPYTHON_TEXT_AS_UTF8,
    CPYTHON_GET_ATTRIBUTE,
    CPYTHON_CLEAR_ERROR,
    CPYTHON_RELEASE,
    CPYTHON_GET_ALLOCATOR,
    CPYTHON_SET_ALLOCATOR,
    CPYTHON_IS_INITIALIZED,
    CPYTHON_OWN_THREAD_STATE,
    CPYTHON_SYMBOL_COUNT,
};

extern const char *const cpython_symbol_names[CPYTHON_SYMBOL_COUNT];

// Addresses in the target; 0 for a symbol that it lacks.
struct cpython_symbols {
    uint64_t address[CPYTHON_SYMBOL_COUNT];
};

enum cpython_support {
    CPYTHON_SUPPORTED,
    CPYTHON_UNREADABLE, // not yet, or no longer, in memory
    CPYTHON_UNKNOWN_VERSION,
    CPYTHON_UNKNOWN_BUILD, // a known version, with its structures laid out otherwise
};

struct cpython_runtime {
    struct cpython_symbols symbols;
    struct cpython_offsets offsets;
    uint32_t version; // as PY_VERSION_HEX; before 3.11 without the patch level, before 3.8 zero
    uint32_t minor;
    bool free_threaded;
};

// Fills `out`, whose offsets are usable only if the answer is CPYTHON_SUPPORTED.
enum cpython_support cpython_identify(const struct cpython_symbols *symbols, struct cpython_memory *memory,
                                      struct cpython_runtime *out);

// An entry of a Python stack, which is listed from the leaf.
struct cpython_frame {
    // For a frame, its code object's identity. For a boundary, an address inside the native frame
    // that runs the Python frames listed since the last boundary.
    uint64_t value;
    int32_t instruction; // bytes into the bytecode; negative before the first instruction
    enum { CPYTHON_FRAME, CPYTHON_BOUNDARY } kind;
};
