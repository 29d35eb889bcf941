#include "agent/alternate_stack.h"

#include <sys/auxv.h>

#include "agent/agent.h"
#include "agent/libc.h"

enum { HANDLER_NEEDS = 3072, KERNEL_NEEDS_IF_UNSTATED = 5120 };

static bool is_large_enough(const stack_t *stack)
{
    size_t kernel_needs = getauxval(AT_MINSIGSTKSZ);
    return !(stack->ss_flags & SS_DISABLE) &&
           stack->ss_size >= HANDLER_NEEDS + (kernel_needs ? kernel_needs : KERNEL_NEEDS_IF_UNSTATED);
}

static void stand_in_if_needed(struct agent_thread *self)
{
    stack_t *theirs = &self->alternate.theirs;
    if (libc()->sigaltstack(NULL, theirs) == 0 && !is_large_enough(theirs))
        libc()->sigaltstack(&self->alternate.ours, NULL);
}

void alternate_stack_begin(struct agent_thread *self, ucontext_t *interrupted)
{
    if (!interrupted) {
        stand_in_if_needed(self);
        return;
    }
    self->alternate.theirs = interrupted->uc_stack;
    if (!is_large_enough(&self->alternate.theirs))
        interrupted->uc_stack = self->alternate.ours;
}

bool alternate_stack_end(struct agent_thread *self)
{
    stack_t installed;
    return libc()->sigaltstack(NULL, &installed) == 0 &&
           (installed.ss_sp != self->alternate.ours.ss_sp ||
            libc()->sigaltstack(&self->alternate.theirs, NULL) == 0);
}

WRAPPER int sigaltstack(const stack_t *wanted, stack_t *old)
{
    const struct libc *next = libc();
    struct agent_thread *self = this_thread;
    if (!self)
        return next->sigaltstack(wanted, old);

    // No sample may come while a stack that is too small is installed.
    sigset_t urgent, mask;
    sigemptyset(&urgent);
    sigaddset(&urgent, SIGURG);
    next->pthread_sigmask(SIG_BLOCK, &urgent, &mask);
    stack_t installed;
    int result = next->sigaltstack(wanted, &installed);
    if (result == 0) {
        if (installed.ss_sp == self->alternate.ours.ss_sp) {
            int running_on_it = installed.ss_flags & SS_ONSTACK;
            installed = self->alternate.theirs;
            if (!(installed.ss_flags & SS_DISABLE))
                installed.ss_flags |= running_on_it;
        }
        if (wanted && agent_owns_process())
            stand_in_if_needed(self);
        if (old)
            *old = installed;
    }
    next->pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return result;
}
