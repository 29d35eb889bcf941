// Blocks every signal, and jumps back to where none was blocked.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t handled;

static void on_urgent(int signo)
{
    handled = signo == SIGURG;
}

int main(void)
{
    static sigjmp_buf before;
    sigset_t mask;
    sigaction(SIGURG, &(struct sigaction){.sa_handler = on_urgent}, NULL);
    if (!sigsetjmp(before, 1)) {
        sigfillset(&mask);
        sigprocmask(SIG_BLOCK, &mask, NULL);
        siglongjmp(before, 1);
    }
    sigprocmask(SIG_BLOCK, NULL, &mask);
    raise(SIGURG);
    printf("blocked %d, handled %d\n", sigismember(&mask, SIGURG), handled);
    return 0;
}
