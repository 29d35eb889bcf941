#include "target/agent/signals/onstack_handlers.h"

#include "target/agent/signals/alternate_stack.h"

static struct {
    _Atomic sighandler_t function;
    atomic_bool takes_info;
} handlers[NSIG];

// A handler that takes only the signal's number overlooks the other two arguments.
static void on_signal(int signo, siginfo_t *info, void *context)
{
    alternate_stack_run((signal_handler *)(void (*)(void))handlers[signo].function, signo, info, context);
}

static bool is_signal(int signo)
{
    return signo > 0 && signo < NSIG;
}

struct onstack_handler onstack_handlers_get(int signo)
{
    if (!is_signal(signo))
        return (struct onstack_handler){0};
    return (struct onstack_handler){handlers[signo].function, handlers[signo].takes_info};
}

void onstack_handlers_divert(int signo, struct sigaction *action)
{
    // The program can have read our handler past the wrappers, and be putting it back.
    if (!is_signal(signo) || action->sa_sigaction == on_signal)
        return;
    handlers[signo].function = action->sa_handler;
    handlers[signo].takes_info = action->sa_flags & SA_SIGINFO;
    action->sa_sigaction = on_signal;
    action->sa_flags |= SA_SIGINFO;
}

void onstack_handlers_restore(struct onstack_handler handler, struct sigaction *action)
{
    if (action->sa_sigaction != on_signal)
        return;
    action->sa_handler = handler.function;
    if (!handler.takes_info)
        action->sa_flags &= ~SA_SIGINFO;
}
