// Finds trio's Runners in a program's memory. Each call of trio.run has a Runner, which is its event loop and
// has the set of its tasks. Nothing lists the Runners, so they are found in the frames of the threads.
#pragma once
#include "common/cpython/objects.h"

// The module that defines Runner and Task.
#define TRIO_RUN_MODULE "trio._core._run"

// The Runner of the thread's innermost trio.run, or 0. That of a thread which runs meanwhile can be missed.
uint64_t trio_runner_of_thread(const struct cpython_objects *objects, uint64_t runner_type,
                               uint64_t thread_state);
