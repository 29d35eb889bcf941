// Keeps SIGURG unblocked on threads that block every signal, while the program reads back the mask
// that it set. Only when a SIGURG of the program's own arrives is it truly blocked, to stay pending;
// that thread then goes unsampled until the program has taken the signal.
#pragma once
#include <ucontext.h>

#include "target/agent/core/thread.h"

void signal_mask_begin(struct agent_thread *self, bool inherits_blocking);

// From the handler. If the program has blocked this signal of its own, makes it pending again.
bool signal_mask_hold(siginfo_t *info, ucontext_t *context);

// Gives the kernel the mask that the program believes in, for a new program to inherit. Returns
// whether signal_mask_undo must follow. Changes no state, so a vfork child may call it. Accepts NULL.
bool signal_mask_make_true(const struct agent_thread *self);
void signal_mask_undo(void);
