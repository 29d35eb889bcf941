// Keeps SIGURG, the sampling signal, unblocked on threads that block every signal, while the program reads
// back the mask that it set. The "true" mask is the kernel's. Only when a SIGURG of the program's own arrives
// is the signal truly blocked ("held"), so that it stays pending; that thread then goes unsampled until the
// program has taken it.
#pragma once
#include <ucontext.h>

#include "target/agent/core/thread.h"

void signal_mask_begin(struct agent_thread *self, bool inherits_blocking);

// From the handler. If the program has blocked this signal of its own, makes it pending again.
bool signal_mask_hold(siginfo_t *info, ucontext_t *context);

// Gives the kernel the mask that the program believes in, for a new program to inherit. Returns
// whether signal_mask_undo must follow. Changes no state, so a vfork child may call it. Accepts NULL.
bool signal_mask_apply_program_mask(const struct agent_thread *self);
void signal_mask_undo(void);
