// The threads that were there before the agent started. One thread announces them all and makes their timers;
// each then takes up its own state, at its first signal or wrapped call.
#pragma once
#include <ucontext.h>

#include "target/agent/core/thread.h"

// Not signal-safe.
void existing_threads_adopt_all(void);
// The caller's own timer is left for this, as the last step of the start.
void existing_threads_time_caller(void);
// Sets this_thread and returns it; NULL for a thread that was not announced. `interrupted` is the context of
// the agent's signal, or NULL outside its handler.
struct agent_thread *existing_threads_bind(ucontext_t *interrupted);
