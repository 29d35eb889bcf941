#include "target/agent/signals/signal_mask.h"

#include <errno.h>

#include "common/base/system_call.h"
#include "common/wire/sample_signal.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/libc.h"
#include "target/agent/signals/signal_action.h"
#include "target/agent/waits/wait_timer.h"

// Returns whether SIGURG was truly blocked before.
static bool change_true_mask(int how)
{
    sigset_t urgent, before;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    return libc()->pthread_sigmask(how, &urgent, &before) == 0 && sigismember(&before, SIGURG);
}

static bool is_truly_blocked(void)
{
    sigset_t mask;
    return libc()->pthread_sigmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGURG);
}

static uint64_t other_signals_in(const sigset_t *set)
{
    uint64_t bits;
    memcpy(&bits, set, sizeof bits);
    // Neither the kernel nor libc lets these be blocked: SIGKILL, SIGSTOP, and libc's own 32 and 33.
    return bits &
           ~(UINT64_C(1) << (SIGURG - 1) | 1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1) | UINT64_C(3) << 31);
}

// siglongjmp and setcontext restore a mask without the wrappers. That shows when the signals that
// were blocked together with SIGURG no longer are. `mask` is the true one, or NULL to ask for it.
static bool believes_it_blocked(const struct agent_thread *self, const sigset_t *mask)
{
    sigset_t asked;
    if (!self || !self->mask.blocked || !self->mask.blocked_with)
        return self && self->mask.blocked;
    if (!mask)
        libc()->pthread_sigmask(SIG_BLOCK, NULL, &asked);
    return (self->mask.blocked_with & ~other_signals_in(mask ? mask : &asked)) == 0;
}

void signal_mask_begin(struct agent_thread *self, bool inherits_blocking)
{
    self->mask = (__typeof__(self->mask)){.blocked = inherits_blocking};
    if (is_truly_blocked()) {
        self->mask.blocked = true;
        change_true_mask(SIG_UNBLOCK);
    }
}

bool signal_mask_hold(siginfo_t *info, ucontext_t *context)
{
    // A signal that arrives although it is held was let in by sigsuspend, ppoll or their like.
    struct agent_thread *self = this_thread;
    if (!self || !believes_it_blocked(self, &context->uc_sigmask) || self->mask.held || !agent_owns_process())
        return false;
    self->mask.held = true;
    thread_stop_timer(self);
    sigaddset(&context->uc_sigmask, SIGURG);
    if (info->si_code == SI_TKILL)
        SYSTEM_CALL(SYS_rt_tgsigqueueinfo, agent.pid, self->tid, SIGURG, info);
    else if (SYSTEM_CALL(SYS_rt_sigqueueinfo, agent.pid, SIGURG, info) != 0)
        kill(agent.pid, SIGURG); // only the first thread may name another sender
    return true;
}

static void stop_holding(struct agent_thread *self)
{
    int target_errno = errno;
    self->mask.held = false;
    thread_start_timer(self);
    errno = target_errno;
}

bool signal_mask_apply_program_mask(const struct agent_thread *self)
{
    return believes_it_blocked(self, NULL) && self->mask.vfork_child != getpid() &&
           !change_true_mask(SIG_BLOCK);
}

void signal_mask_undo(void)
{
    change_true_mask(SIG_UNBLOCK);
}

WRAPPER int pthread_sigmask(int how, const sigset_t *set, sigset_t *old)
{
    const struct libc *next = libc();
    struct agent_thread *self = this_thread;
    if (!self || (set && how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK))
        return next->pthread_sigmask(how, set, old);

    bool believed = believes_it_blocked(self, NULL), named = set && sigismember(set, SIGURG);
    bool blocks = named && how != SIG_UNBLOCK;
    bool unblocks = set && self->mask.blocked && (how == SIG_SETMASK ? !named : how == SIG_UNBLOCK && named);
    sigset_t without;
    if ((blocks || unblocks) && !agent_owns_process()) {
        self->mask.vfork_child = getpid(); // its parent is suspended, and never looks for this pid
    } else if (unblocks) {
        self->mask.blocked = false;
        if (self->mask.held)
            stop_holding(self);
    } else if (blocks && !is_truly_blocked()) {
        // If it is truly blocked, it is held, or this is a handler, whose mask ends with it.
        self->mask.blocked = true;
        self->mask.blocked_with = believed ? self->mask.blocked_with : other_signals_in(set);
        without = *set;
        sigdelset(&without, SIGURG);
        set = &without;
    }
    if (believed && set && how != SIG_BLOCK && self->mask.blocked_with && agent_owns_process())
        self->mask.blocked_with &= how == SIG_SETMASK ? other_signals_in(set) : ~other_signals_in(set);
    int failure = next->pthread_sigmask(how, set, old);
    if (!failure && old && believed)
        sigaddset(old, SIGURG);
    return failure;
}

WRAPPER int sigprocmask(int how, const sigset_t *set, sigset_t *old)
{
    int failure = pthread_sigmask(how, set, old);
    if (failure)
        errno = failure;
    return failure ? -1 : 0;
}

WRAPPER int sigtimedwait(const sigset_t *set, siginfo_t *info, const struct timespec *timeout)
{
    // Ours can only be pending as the wait begins, so waiting again does not stretch the timeout.
    siginfo_t taken;
    int signo;
    do
        signo = TIME_AS_WAIT(WIRE_ON_NOTHING, libc()->sigtimedwait(set, &taken, timeout));
    while (signo == SIGURG && agent.started && is_sample_signal(&taken));
    if (signo > 0 && info)
        *info = taken;
    struct agent_thread *self = this_thread;
    if (signo == SIGURG && self && self->mask.held && agent_owns_process()) {
        stop_holding(self);
        change_true_mask(SIG_UNBLOCK);
    }
    return signo;
}

WRAPPER int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    return sigtimedwait(set, info, NULL);
}

WRAPPER int sigwait(const sigset_t *set, int *signo)
{
    int taken;
    do
        taken = sigtimedwait(set, NULL, NULL);
    while (taken < 0 && errno == EINTR);
    if (taken < 0)
        return errno;
    *signo = taken;
    return 0;
}
