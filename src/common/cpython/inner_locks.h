// Finds the *inner lock* of an object of the `threading` module: a plain lock that lives exactly as long as
// the object. Its end tells the object from a later one at the same address. SIGNAL-SAFE.
#pragma once
#include "common/cpython/locks.h"

// `owner` is the `self` of the innermost Python frame of a thread that waits, and `frame` is that frame's
// address. Returns all zeros unless the thread waits on a Condition, or joins a Thread.
struct cpython_lock cpython_inner_lock(const struct cpython_objects *objects, uint64_t owner, uint64_t frame,
                                       struct cpython_known_types *known);
