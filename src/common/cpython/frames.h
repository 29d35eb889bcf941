// Walks the Python frames of one PyThreadState, whose thread may have been stopped at any instruction.
// Between the frames it lists "boundaries": addresses on the C stack that say which native frame runs them.
// SIGNAL-SAFE.
#pragma once
#include "common/cpython/code.h"

enum { CPYTHON_INNER_FRAMES = 6 };
// From 3.11: values of a frame's `owner` (a shim marks an entry into the eval loop), and the low bits that
// tag a pointer in a frame.
enum { CPYTHON_OWNER_GENERATOR = 1, CPYTHON_OWNER_SHIM = 3, CPYTHON_TAG_BITS = 3 };

struct cpython_walk {
    // Set by the caller.
    const struct cpython_runtime *runtime;
    struct cpython_memory *memory;
    // Returns the code object's identity, or 0 to reject it.
    uint64_t (*identify)(struct cpython_walk *walk, const struct cpython_code *code);
    struct cpython_frame *frames;
    size_t capacity;

    // Results.
    size_t count;                                // entries of `frames`, boundaries included
    uint64_t top_frame;                          // the address of the innermost frame; 0 if there is none
    uint64_t inner_frames[CPYTHON_INNER_FRAMES]; // the addresses of the innermost few
    size_t inner_count;
    bool cut;                   // `frames` filled up
    bool torn;                  // the interpreter was between two steps of linking a frame
    bool holds_gil, collecting; // `collecting`: the thread is running the garbage collector
    uint64_t greenlet;          // the running one, unless that is the main one; see greenlets.h

    // The last code object that was read, which saves reading it for each frame of a recursion.
    struct cpython_code code;
    uint64_t code_identity;
};

// Forgets the results.
void cpython_clear_walk(struct cpython_walk *walk);

// Appends the frames of `thread_state`.
void cpython_walk_frames(struct cpython_walk *walk, uint64_t thread_state);

// Appends one frame, for which there must be room. Fails if none is at that address.
bool cpython_add_frame(struct cpython_walk *walk, uint64_t frame);

// The first local variable of one of the inner frames, which in a method is `self`; 0 if there is none.
uint64_t cpython_first_local(const struct cpython_walk *walk, size_t depth);
