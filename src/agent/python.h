// The interpreter in this process, if there is one: takes a thread's Python stack, and sends each
// code object the first time that it is seen. A fork child sends them again.
#pragma once
#include "agent/safe_read.h"
#include "cpython/threads.h"
#include "wire/records.h"

// One thread's working memory. `search` is all zeros at first.
struct python_stack {
    struct cpython_walk walk;
    struct cpython_search search;
    struct safe_reader reader;
    struct cpython_frame frames[WIRE_PYTHON_LIMIT];
};

// Not signal-safe. Looks for an interpreter among the libraries that the program started with; the
// recorder points out one that is loaded later.
void python_start(void);
void python_restart_in_child(void);
// False for an interpreter that was loaded later.
bool python_has_code_at(uint64_t address);

// Leaves the calling thread's stack in `stack->walk`; an empty one without an interpreter.
void python_take_stack(struct python_stack *stack);
// After that: the address of the thread's contextvars.Context, or 0.
uint64_t python_context(const struct python_stack *stack);
// NULL without an interpreter that plait knows.
const struct cpython_runtime *python_runtime(void);

// Not signal-safe. For pthread_create: if the caller is threading.Thread.start, gives the name of
// that Thread. Else leaves `name` as it is.
void python_name_of_starting_thread(struct python_stack *stack, char *name, size_t room);
