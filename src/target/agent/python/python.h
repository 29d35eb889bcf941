// Finds the Python interpreter in this process, if there is one, and takes a thread's Python stack. Each code
// object is sent to the recorder (the plait process) the first time that it is seen. A fork child sends them
// again.
#pragma once
#include "common/cpython/threads.h"
#include "common/wire/records.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/safe_read.h"

// One thread's working memory. `walk` gets the result, `search` caches where the thread's PyThreadState is
// and is all zeros at first, and `reader` reads memory that may be invalid.
struct python_stack {
    struct cpython_walk walk;
    struct cpython_search search;
    struct safe_reader reader;
    struct cpython_frame frames[WIRE_PYTHON_LIMIT];
};

// Not signal-safe. Looks for an interpreter among the libraries that the program started with.
void python_start(void);
// Not signal-safe. Takes the library that holds this address for the interpreter, if it is one and there is
// no other. If both functions miss an interpreter, the recorder finds it and passes its symbols in shared
// memory.
void python_adopt_library_at(const void *address);
// These two are for a new connection to the recorder, which must be told of the code objects and the
// interpreter again.
void python_forget_sent(void);
void python_announce(void);
// Where the interpreter is mapped. All zeros for one that was loaded by dlopen, after the agent (plait's
// library in the profiled program) had started.
extern struct loaded python_image;

static inline bool python_has_code_at(uint64_t address)
{
    return loaded_holds(&python_image, address);
}

// Leaves the calling thread's stack in `stack->walk`; an empty one without an interpreter.
void python_take_stack(struct python_stack *stack);
// The same with unchecked reads. That is safe only outside signal handlers, while the interpreter is neither
// finalizing nor has subinterpreters. `thread_state` may be 0.
void python_take_trusted_stack(struct python_stack *stack, uint64_t thread_state);
// The `read` of a cpython_memory for such reads.
bool python_read_unchecked(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                           void *out, size_t size);
// After taking a stack: the address that the running task goes by, or 0. That is the thread's
// contextvars.Context, or a greenlet.
uint64_t python_context(const struct python_stack *stack);
// NULL without an interpreter that plait knows.
const struct cpython_runtime *python_runtime(void);

// Not signal-safe. For pthread_create: if the caller is threading.Thread.start, gives the name of
// that Thread and returns its address. Else leaves `name` as it is, and returns 0.
uint64_t python_name_of_starting_thread(struct python_stack *stack, char *name, size_t room);
// For a thread that ends: gives the name of its Thread, if that is still at this address.
bool python_name_of_ending_thread(struct python_stack *stack, uint64_t thread, char *name, size_t room);
