// Follows a coroutine's chain of awaits down to the innermost one, from Python 3.7 on. SIGNAL-SAFE.
#pragma once
#include "common/cpython/frames.h"

// Lists the chain in `walk->frames`, from its innermost frame, and returns whether the coroutine is running.
// The chain goes through generators and asynchronous ones, and ends at an awaitable that has no Python frame.
bool cpython_walk_awaits(struct cpython_walk *walk, uint64_t interpreter, uint64_t coroutine);
// The same, but it lists nothing for a running coroutine. `addresses` gets those of the listed frames, and
// has room for `walk->capacity`.
bool cpython_walk_suspended(struct cpython_walk *walk, uint64_t coroutine, uint64_t *addresses);
