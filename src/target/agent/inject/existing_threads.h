// Takes on the threads that were running before the agent (plait's library in the profiled program) was
// injected into the process. One thread announces them all to the recorder (the plait process), and makes
// their state and their sampling timers. Each thread then points its own `this_thread` at that state, at its
// first signal or wrapped call.
#pragma once
#include <ucontext.h>

#include "target/agent/core/thread.h"

// Not signal-safe.
void existing_threads_adopt_all(void);
// Starts the calling thread's own timer, as the last step of the agent's start.
void existing_threads_time_caller(void);
// Sets this_thread and returns it; NULL for a thread that was not announced. `interrupted` is the context of
// the agent's signal, or NULL outside its handler.
struct agent_thread *existing_threads_set_this_thread(ucontext_t *interrupted);
