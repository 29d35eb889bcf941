// Finds the Python interpreter in this process, if there is one, and takes a thread's Python stack. Each code
// object is sent to the recorder the first time that it is seen. A fork child sends them again.
#pragma once
#include "common/cpython/threads.h"
#include "common/wire/records.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/safe_read.h"

// One thread's working memory. `search` is all zeros at first.
struct python_stack {
    struct cpython_walk walk;
    struct cpython_search search;
    struct safe_reader reader;
    struct cpython_frame frames[WIRE_PYTHON_LIMIT];
};

// Not signal-safe. Looks for an interpreter among the libraries that the program started with.
void python_start(void);
// Not signal-safe. Takes the library that holds this address for the interpreter, if it is one and there is
// no other. The recorder points out any that is missed in both these ways.
void python_adopt_library_at(const void *address);
// These two are for a new ring.
void python_forget_sent(void);
void python_announce(void);
// All zeros for an interpreter that was loaded by dlopen, after the agent had started.
extern struct loaded python_image;

static inline bool python_has_code_at(uint64_t address)
{
    return loaded_holds(&python_image, address);
}

// Leaves the calling thread's stack in `stack->walk`; an empty one without an interpreter.
void python_take_stack(struct python_stack *stack);
// The same without checks, wherever cpython_fingerprint may be used. `thread_state` may be 0.
void python_take_trusted_stack(struct python_stack *stack, uint64_t thread_state);
// After either: the address of the thread's contextvars.Context, or 0.
uint64_t python_context(const struct python_stack *stack);
// NULL without an interpreter that plait knows.
const struct cpython_runtime *python_runtime(void);

// Not signal-safe. For pthread_create: if the caller is threading.Thread.start, gives the name of
// that Thread and returns its address. Else leaves `name` as it is, and returns 0.
uint64_t python_name_of_starting_thread(struct python_stack *stack, char *name, size_t room);
// For a thread that ends: gives the name of its Thread, if that is still at this address.
bool python_name_of_ending_thread(struct python_stack *stack, uint64_t thread, char *name, size_t room);
