// A library that takes SIGSEGV for itself, as a JVM does.
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>

static sigjmp_buf recovery;

static void on_fault(int signo)
{
    siglongjmp(recovery, signo);
}

int survive_faults(int count)
{
    struct sigaction before;
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_fault}, &before);
    volatile int caught = 0;
    if (sigsetjmp(recovery, 1))
        caught++;
    if (caught < count)
        *(volatile int *)8 = 0;
    sigaction(SIGSEGV, &before, NULL);
    return caught;
}
