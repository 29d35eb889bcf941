// Reads the structures of the `greenlet` package, from its version 2 and Python 3.7, without calling it.
//
// A greenlet is a coroutine with a C stack. Each thread has a "main" greenlet, and every other one has a
// parent. One that is switched out keeps its Python frames apart from the thread's. Most work for their
// parent, which waits for them as for a call. The exception is a "hub": the event loop of gevent or eventlet,
// whose children are independent tasks.
//
// The structures are private C++ classes, whose sizes differ by version. So their layout is learned from a
// main greenlet, and is checked against the links that each greenlet must have. SIGNAL-SAFE.
#pragma once
#include "common/cpython/frames.h"
#include "common/cpython/objects.h"

// An export of greenlet's extension module.
#define GREENLET_TYPE_SYMBOL "PyGreenlet_Type"

// Both count words, in the C++ object ("implementation") that a greenlet object points to.
struct greenlet_layout {
    uint32_t stack_stop; // where the greenlet's part of the C stack ends
    uint32_t base_size;  // of the class that main greenlets and others share; 0 for an unknown layout
};

struct greenlet_reader {
    struct cpython_objects objects;
    enum cpython_trust trust;
    struct greenlet_layout layout;
};

// Addresses, of which those of greenlets are of their Python objects.
struct greenlet {
    uint64_t object, implementation;
    uint64_t main, parent;       // a main greenlet is its own `main`, and has no parent
    uint64_t thread;             // greenlet's own state of the thread; only in a main greenlet
    uint64_t top_frame, context; // a frame object and a contextvars.Context; both 0 while it runs
    uint64_t stack_stop;         // an address in its thread's stack, except in a main greenlet
    bool is_active;              // it has begun and has not ended
};

// Sets the reader's layout. Fails unless the object is a main greenlet of a version that can be read.
bool greenlet_learn_layout(struct greenlet_reader *reader, uint64_t main);
// Fails unless a greenlet that has been started is at that address.
bool greenlet_read(const struct greenlet_reader *reader, uint64_t object, struct greenlet *out);
uint64_t greenlet_implementation_of(const struct greenlet_reader *reader, uint64_t object);
// The greenlet object that an implementation belongs to; 0 if there is none, or none any more.
uint64_t greenlet_of_implementation(const struct greenlet_reader *reader, uint64_t implementation);

// greenlet's state of a thread begins with these.
struct greenlet_thread {
    uint64_t main, running;
};

// Each thread that uses greenlets has a thread-local `variable`, which points to that state. This searches
// for it, and returns 0 if it is not found. It takes many reads, and works only on x86-64.
uint64_t greenlet_find_variable(const struct cpython_objects *objects, uint64_t pthread);
// Sets the reader's layout too. Fails unless the variable points to a state whose main greenlet points back.
bool greenlet_read_thread(struct greenlet_reader *reader, uint64_t variable, struct greenlet_thread *out);

// Completes a walk of a thread's frames. It appends the frames of each parent that the running greenlet works
// for, after a CPYTHON_PARENT entry, and sets `walk->greenlet`. `variable` may be 0.
void greenlet_complete_walk(struct cpython_walk *walk, uint64_t variable);

// Appends the frames of a greenlet that is switched out. Fails if they cannot all be read. Unless it is
// NULL, `addresses` gets the address of each, at the same index.
bool greenlet_add_frames(struct cpython_walk *walk, const struct greenlet *greenlet, uint64_t *addresses);

// The address that a task goes by, for code that runs in `greenlet` with `context`. Either may be 0. That is
// the context while Context.run has entered it, as in an asyncio task, and else the greenlet's
// implementation.
uint64_t greenlet_task_key(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                           uint64_t greenlet, uint64_t context);
