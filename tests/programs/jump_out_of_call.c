// Sleeps, leaves a blocking read by siglongjmp, and then computes for half a second without any other call.
#include <setjmp.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf timed_out;

static void on_alarm(int signo)
{
    siglongjmp(timed_out, signo);
}

// Its frame is about as deep as that of the call which was left.
__attribute__((noinline)) static void compute(void)
{
    volatile double sums[64] = {0};
    while (clock() < CLOCKS_PER_SEC / 2)
        for (int i = 0; i < 10000000; i++)
            sums[i % 64] += 1;
}

int main(void)
{
    int ends[2];
    char byte;
    if (pipe(ends) != 0 || signal(SIGALRM, on_alarm) == SIG_ERR)
        return 1;
    usleep(20000);
    if (!sigsetjmp(timed_out, 1)) {
        ualarm(200000, 0);
        return 2 + (int)read(ends[0], &byte, 1);
    }
    compute();
    return 0;
}
