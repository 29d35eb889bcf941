// Threads that are awkward to sample. Prints each one's CPU time as JSON.
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "spin.h"

__attribute__((noinline)) static void steady(void)
{
    spin(0.4);
}

static void in_bursts(void)
{
    for (int i = 0; i < 1500; i++) {
        spin(0.0001);
        usleep(200);
    }
}

static void blocked(void)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    steady();
}

static void blocked_raw(void)
{
    unsigned long all = -1UL, before;
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before, sizeof all);
    steady();
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before, NULL, sizeof all);
}

static struct job {
    const char *name;
    void (*work)(void);
    double seconds;
    pthread_t thread;
} jobs[] = {{"steady-1", steady},    {"steady-2", steady}, {"steady-3", steady},
            {"bursts", in_bursts},   {"blocked", blocked}, {"blocked-raw", blocked_raw},
            {"born-blocked", steady}};

enum { JOBS = sizeof jobs / sizeof jobs[0] };

static void *run(void *argument)
{
    struct job *job = argument;
    pthread_setname_np(pthread_self(), job->name);
    job->work();
    job->seconds = thread_seconds();
    return NULL;
}

int main(void)
{
    sigset_t all;
    sigfillset(&all);
    for (int i = 0; i < JOBS; i++) {
        if (i == JOBS - 1)
            sigprocmask(SIG_SETMASK, &all, NULL);
        pthread_create(&jobs[i].thread, NULL, run, &jobs[i]);
    }
    for (int i = 0; i < JOBS; i++) {
        pthread_join(jobs[i].thread, NULL);
        printf("%s\"%s\": %f", i ? ", " : "{", jobs[i].name, jobs[i].seconds);
    }
    puts("}");
    return 0;
}
