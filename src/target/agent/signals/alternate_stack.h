// The stack that the agent's sampling signal handler runs on. A signal takes several KiB, which a thread's
// own stack may not have left, so every thread gets an alternate one. "Ours" is that stack, and "theirs" is
// the one that the program has set with sigaltstack.
//
// The program's own cannot serve: it may be too small, or be freed without being disabled, which does no harm
// as long as no signal comes. So ours stays installed, the program reads back what it set, and its handlers
// are moved over to its stack. An injected agent (plait's library in the profiled program) has not seen those
// handlers being set, and so leaves the program's stack installed if it is large enough.
#pragma once
#include "target/agent/core/thread.h"

typedef void signal_handler(int signo, siginfo_t *info, void *context);

// Installs our stack if it is needed. Inside a signal handler, pass the context, from which the kernel is
// going to restore the setting; else NULL.
void alternate_stack_begin(struct agent_thread *self, ucontext_t *interrupted);
// False if the stack is still in use.
bool alternate_stack_end(struct agent_thread *self);
// From a handler with SA_ONSTACK: calls the program's, on the stack where it would run without the agent.
void alternate_stack_run(signal_handler *handler, int signo, siginfo_t *info, void *context);
// From the agent's own handler. A handler that was left by an exception or by setcontext has kept the
// program's stack installed, and this puts ours back.
void alternate_stack_take_back(struct agent_thread *self, ucontext_t *interrupted);
