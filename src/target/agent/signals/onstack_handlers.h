// Wraps the program's signal handlers that ask for an alternate stack. The agent (plait's library in the
// profiled program) keeps an alternate stack of its own installed for sampling, so the wrapper moves each
// such handler to the stack that the program set.
#pragma once
#include <signal.h>
#include <stdbool.h>

// The parts of the program's action that the agent changes.
struct onstack_handler {
    sighandler_t function;
    bool takes_info;
};

// The last one that onstack_handlers_divert took out of an action of this signal.
struct onstack_handler onstack_handlers_get(int signo);
// Changes an action that is about to be installed.
void onstack_handlers_divert(int signo, struct sigaction *action);
// Changes an action that was read from the kernel back, if it had been diverted from `handler`.
void onstack_handlers_restore(struct onstack_handler handler, struct sigaction *action);
