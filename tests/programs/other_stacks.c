// Works inside a signal handler, and then on a coroutine's stack.
#include <signal.h>
#include <ucontext.h>

#include "spin.h"

static void in_handler(int signo)
{
    (void)signo;
    spin(0.2);
}

__attribute__((noinline)) static void interrupted(void)
{
    raise(SIGUSR1);
}

static void in_coroutine(void)
{
    spin(0.2);
}

int main(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler}, NULL);
    interrupted();

    static char stack[64 << 10];
    ucontext_t coroutine, home;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    coroutine.uc_link = &home;
    makecontext(&coroutine, in_coroutine, 0);
    return swapcontext(&home, &coroutine);
}
