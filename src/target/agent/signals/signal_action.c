#include "target/agent/signals/signal_action.h"

#include <errno.h>

#include "common/base/numbers.h"
#include "common/wire/sample_signal.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/side_effects.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/inject/injected.h"
#include "target/agent/python/python.h"
#include "target/agent/ranges/function_search.h"
#include "target/agent/sampling/sampler.h"
#include "target/agent/signals/alternate_stack.h"
#include "target/agent/signals/go_runtime.h"
#include "target/agent/signals/onstack_handlers.h"
#include "target/agent/signals/signal_mask.h"

// A handler on another thread may be reading the program's action while it is replaced.
static struct sigaction actions[8];
static const struct sigaction *_Atomic their_action = &actions[0];
static atomic_bool theirs_is_go;

// Bit N - 1: we added SIGURG to the mask of signal N's action.
static _Atomic uint64_t masks_extended;

// Bit N - 1: signal N has CPython's handler, and stays unblocked during a sample. Else the kernel would
// give it to another thread, and Python 3.9 to 3.12 would not notice it. That handler only sets flags.
static _Atomic uint64_t left_to_python;

static void on_signal(int signo, siginfo_t *info, void *context);

static bool has_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static void install_handler(void)
{
    const struct sigaction *theirs = their_action;
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    ours.sa_flags |= has_handler(theirs) ? theirs->sa_flags & SA_RESTART : SA_RESTART;
    // All signals are blocked, even glibc's for cancellation: nothing may leave the handler with a record
    // half written.
    memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    for (uint64_t bits = left_to_python; bits; bits &= bits - 1)
        sigdelset(&ours.sa_mask, __builtin_ctzll(bits) + 1);
    libc()->sigaction(SIGURG, &ours, NULL);
}

static void set_their_action(const struct sigaction *action)
{
    static _Atomic unsigned turn;
    struct sigaction *slot = &actions[++turn % COUNT_OF(actions)];
    *slot = *action;
    their_action = slot;
    theirs_is_go = go_runtime_owns(slot);
    install_handler();
}

static void run_their_handler(siginfo_t *info, ucontext_t *context)
{
    const struct sigaction *action = their_action;
    if (!has_handler(action))
        return;
    if (action->sa_flags & SA_RESETHAND)
        set_their_action(&(struct sigaction){.sa_handler = SIG_DFL});
    sigset_t mask;
    sigorset(&mask, &context->uc_sigmask, &action->sa_mask);
    if (!(action->sa_flags & SA_NODEFER))
        sigaddset(&mask, SIGURG);
    libc()->pthread_sigmask(SIG_SETMASK, &mask, NULL);
    if (action->sa_flags & SA_SIGINFO)
        action->sa_sigaction(SIGURG, info, context);
    else
        action->sa_handler(SIGURG);
}

static void on_signal(int signo, siginfo_t *info, void *context)
{
    (void)signo;
    int target_errno = errno;
    bool ours = is_sample_signal(info);
    if (this_thread)
        alternate_stack_take_back(this_thread, context);
    if (ours && this_thread)
        sampler_on_signal(this_thread, info->si_code == POLL_IN, context);
    else if (ours && channel_is_open()) // a first signal takes no sample, since it may be on a small stack
        existing_threads_set_this_thread(context);
    else if (ours && agent.is_injected_mid_run)
        injected_stop();
    // Go preempts with SIGURG. It waits for ever for one that merged with a pending one of ours, and extra
    // ones do it no harm. It also unblocks signals behind libc's back.
    bool deliver = theirs_is_go || (!ours && !signal_mask_hold(info, context));
    if (!theirs_is_go)
        side_effects_check_signal(ours, has_handler(their_action), context);
    errno = target_errno;
    if (deliver)
        run_their_handler(info, context);
}

uint64_t signal_action_unsafe_signals(void)
{
    return ~left_to_python;
}

static bool is_installed(struct sigaction *installed)
{
    return libc()->sigaction(SIGURG, NULL, installed) == 0 && installed->sa_sigaction == on_signal;
}

// As PyOS_setsig installs it; faulthandler's actions have other flags.
static bool is_pythons(const struct sigaction *action)
{
    const unsigned restorer = 0x04000000, usual = SA_ONSTACK | SA_RESTART | restorer;
    return python_has_code_at((uint64_t)action->sa_handler) && !((unsigned)action->sa_flags & ~usual);
}

void signal_action_install(void)
{
    struct sigaction action = {0};
    left_to_python = 0;
    for (int signo = 1; agent.is_injected_mid_run && signo < NSIG; signo++)
        if (signo != SIGURG && libc()->sigaction(signo, NULL, &action) == 0 && is_pythons(&action))
            left_to_python |= UINT64_C(1) << (signo - 1);
    if (is_installed(&action))
        install_handler();
    else
        set_their_action(&action);
}

// If the program has a handler, ours stays installed, so that a sampling signal that is still on its way
// cannot reach the program's.
void signal_action_remove(void)
{
    if (!has_handler(their_action) && is_installed(&(struct sigaction){0}))
        libc()->sigaction(SIGURG, their_action, NULL);
}

void signal_action_before_exec(void)
{
    if (their_action->sa_handler == SIG_IGN && is_installed(&(struct sigaction){0}))
        libc()->sigaction(SIGURG, their_action, NULL);
}

void signal_action_after_failed_exec(void)
{
    if (their_action->sa_handler == SIG_IGN && agent_owns_process())
        install_handler();
}

static void note_handler(int signo, bool pythons)
{
    uint64_t bit = UINT64_C(1) << ((signo - 1) & 63);
    if (signo > 0 && signo < NSIG && pythons != !!(left_to_python & bit) && agent_owns_process()) {
        left_to_python ^= bit;
        install_handler();
    }
}

// A sample must not land on top of a handler that runs on an alternate stack: the program sized
// that for one signal.
static int change_other_action(int signo, const struct sigaction *action, struct sigaction *old)
{
    uint64_t bit = UINT64_C(1) << ((signo - 1) & 63);
    bool was_extended = masks_extended & bit;
    bool is_onstack = action && has_handler(action) && action->sa_flags & SA_ONSTACK && agent_owns_process();
    bool extend = is_onstack && !sigismember(&action->sa_mask, SIGURG);
    struct onstack_handler diverted_before = onstack_handlers_get(signo);
    struct sigaction changed;
    if (is_onstack) {
        changed = *action;
        sigaddset(&changed.sa_mask, SIGURG);
        // CPython's handler does not care which stack it is on.
        if (!agent.is_injected_mid_run && !is_pythons(action))
            onstack_handlers_divert(signo, &changed);
    }
    if (action)
        note_handler(signo, is_pythons(action));
    if (libc()->sigaction(signo, is_onstack ? &changed : action, old) != 0)
        return -1;
    if (old)
        onstack_handlers_restore(diverted_before, old);
    if (old && was_extended && old->sa_flags & SA_ONSTACK)
        sigdelset(&old->sa_mask, SIGURG);
    if (action && extend != was_extended && agent_owns_process())
        masks_extended ^= bit;
    return 0;
}

WRAPPER int sigaction(int signo, const struct sigaction *action, struct sigaction *old)
{
    const struct libc *next = libc();
    if (!agent.started)
        return next->sigaction(signo, action, old);
    // CPython ignores SIGPIPE as it starts, after it has chosen its allocators. That is the moment to hook
    // it.
    if (signo == SIGPIPE) {
        heap_watch_interpreter();
        function_search_begin_if_requested();
    }
    if (signo != SIGURG)
        return change_other_action(signo, action, old);

    struct sigaction before = *their_action;
    if (action && agent_owns_process())
        set_their_action(action);
    else if (action)
        next->sigaction(SIGURG, action, NULL); // a vfork child has a table of its own
    if (old)
        *old = before;
    return 0;
}

static sighandler_t set_handler(sighandler_t handler, int flags)
{
    struct sigaction action = {.sa_handler = handler, .sa_flags = flags}, old;
    return sigaction(SIGURG, &action, &old) == 0 ? old.sa_handler : SIG_ERR;
}

static sighandler_t as_the_program_set_it(int signo, sighandler_t installed)
{
    struct sigaction action = {.sa_handler = installed};
    onstack_handlers_restore(onstack_handlers_get(signo), &action);
    return action.sa_handler;
}

WRAPPER sighandler_t signal(int signo, sighandler_t handler)
{
    note_handler(signo, false);
    return signo == SIGURG && handler != SIG_ERR
               ? set_handler(handler, SA_RESTART)
               : as_the_program_set_it(signo, libc()->signal(signo, handler));
}

WRAPPER sighandler_t sysv_signal(int signo, sighandler_t handler)
{
    note_handler(signo, false);
    return signo == SIGURG && handler != SIG_ERR
               ? set_handler(handler, (int)(SA_RESETHAND | SA_NODEFER))
               : as_the_program_set_it(signo, libc()->sysv_signal(signo, handler));
}

// What `signal` means in strict ISO C.
WRAPPER sighandler_t __sysv_signal(int signo, sighandler_t handler)
{
    return sysv_signal(signo, handler);
}
