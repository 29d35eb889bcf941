// The stack that the handler runs on. A signal takes several KiB, which a thread's own stack may
// not have left, so every thread gets an alternate one. The program's own replaces it if that is
// large enough, and the program always reads back what it set.
#pragma once
#include "agent/thread.h"

// Inside a handler it takes the context, from which the kernel is going to restore the setting; else NULL.
void alternate_stack_begin(struct agent_thread *self, ucontext_t *interrupted);
// False if the stack is still in use.
bool alternate_stack_end(struct agent_thread *self);
