// Recognises a CPython runtime by the symbols that it exports, whatever its file is called.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/layout.h"
#include "common/cpython/memory.h"
#include "common/cpython/traits.h"

enum cpython_symbol {
    CPYTHON_RUNTIME,   // from 3.7
    CPYTHON_CODE_TYPE, // which every version has
    CPYTHON_VERSION,
    CPYTHON_IF_PYTHON_2,
    CPYTHON_SINCE_2_6,
    CPYTHON_SINCE_2_7,
    CPYTHON_SINCE_3_5,
    CPYTHON_SINCE_3_6,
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
    CPYTHON_FIRST_INTERPRETER,
    CPYTHON_CURRENT_STATE,
    CPYTHON_GET_CURRENT_STATE,
    CPYTHON_FINALIZING,
    CPYTHON_RELEASE_GIL,
    CPYTHON_HASH_SECRET,
    CPYTHON_SYMBOL_COUNT,
};

extern const char *const cpython_symbol_names[CPYTHON_SYMBOL_COUNT];

// Addresses in the profiled process; 0 for a symbol that it lacks.
struct cpython_symbols {
    uint64_t address[CPYTHON_SYMBOL_COUNT];
};

// A walk of the list of interpreters or of thread states stops after this many.
enum { CPYTHON_MOST_INTERPRETERS = 256, CPYTHON_MOST_THREADS = 1 << 16 };

enum cpython_support {
    CPYTHON_SUPPORTED,
    CPYTHON_UNREADABLE, // not yet, or no longer, in memory
    CPYTHON_UNKNOWN_VERSION,
    CPYTHON_UNKNOWN_BUILD, // a known version, with its structures laid out otherwise
};

struct cpython_runtime {
    struct cpython_symbols symbols;
    struct cpython_offsets offsets;
    uint32_t version; // as PY_VERSION_HEX; before 3.11 without the patch level; 0 if it is too old to tell
    uint32_t minor;   // the minor version of Python 3, or 0 for Python 2
    bool free_threaded;

    // Addresses of the interpreter's variables; 0 for one that it lacks, or that cannot be found.
    uint64_t interpreters; // points to the newest interpreter
    uint64_t finalizing;   // a word that is set while it shuts down; not in Python 2
    uint64_t gil_holder;   // points to a thread state; up to 3.11
    uint64_t gil_lock;     // points to the lock that is the GIL of Python 2
    uint64_t collecting;   // an int that is set during a garbage collection; on 3.7 and 3.8
};

// Fills `out`, whose offsets are usable only if the answer is CPYTHON_SUPPORTED.
enum cpython_support cpython_identify(const struct cpython_symbols *symbols, struct cpython_memory *memory,
                                      struct cpython_runtime *out);

// In place of an instruction: Nuitka has compiled the frame's function, and no bytecode runs.
enum { CPYTHON_COMPILED = INT32_MIN + 1 };

// An entry of a Python stack, which is listed from the leaf.
struct cpython_frame {
    // For a frame, the hash that identifies its code object. For a boundary, an address inside the native
    // frame that runs the Python frames listed since the last boundary.
    uint64_t value;
    int32_t instruction; // bytes into the bytecode; negative before the first instruction
    // A frame that has not begun is no part of the stack, unless it turns out to be running in the JIT's
    // code. The last two have no value: the frames of a greenlet's parent follow, or the thread is switching
    // between greenlets.
    enum { CPYTHON_FRAME, CPYTHON_BOUNDARY, CPYTHON_NOT_BEGUN, CPYTHON_PARENT, CPYTHON_SWITCH } kind;
};
