// Does 0.2 s of work in a process or thread that is started in the way that its argument names.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <threads.h>
#include <unistd.h>

#include "spin.h"

static sem_t done;

__attribute__((noinline)) static int work(void *unused)
{
    (void)unused;
    spin(0.2);
    sem_post(&done);
    return -7;
}

static void work_for_timer(union sigval unused)
{
    work(unused.sival_ptr);
}

// Begins as one of jemalloc's background threads does, with a wait on a condition variable.
static void *wait_and_work(void *unused)
{
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&never, &mutex, &(struct timespec){0});
    pthread_mutex_unlock(&mutex);
    work(unused);
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    return sigismember(&mask, SIGURG) ? &done : NULL;
}

// Returns whether the thread still found its signals blocked.
static bool start_past_wrappers(void)
{
    __typeof__(pthread_create) *create = dlsym(dlopen("libpthread.so.0", RTLD_LAZY), "pthread_create");
    uint64_t all_but_libcs = ~(UINT64_C(3) << 31);
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all_but_libcs, NULL, sizeof all_but_libcs);
    pthread_t thread;
    void *result = NULL;
    return create(&thread, NULL, wait_and_work, NULL) == 0 && pthread_join(thread, &result) == 0 && result;
}

// A call of a wrapper, before libc has set up the environment.
static void before_everything(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "early-call") == 0)
        sigaltstack(NULL, &(stack_t){0});
}

__attribute__((section(".preinit_array"), used)) static void (*const early)(int, char **) = before_everything;

int main(int count, char **arguments)
{
    const char *way = count > 1 ? arguments[1] : "";
    sem_init(&done, 0, 0);
    if (strcmp(way, "thrd_create") == 0) {
        thrd_t thread;
        int result = 0;
        return thrd_create(&thread, work, NULL) != thrd_success ||
               thrd_join(thread, &result) != thrd_success || result != -7;
    }
    if (strcmp(way, "dlsym") == 0)
        return !start_past_wrappers();
    if (strcmp(way, "timer") == 0) {
        timer_t timer;
        timer_create(
            CLOCK_MONOTONIC,
            &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = work_for_timer},
            &timer);
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
        return sem_wait(&done);
    }
    if (strcmp(way, "clone-thread") == 0) {
        static _Alignas(16) char stack[64 << 10];
        clone(work, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_FS | CLONE_FILES,
              NULL);
        return sem_wait(&done);
    }
    if (strcmp(way, "raw-fork") == 0 && syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) > 0)
        return wait(NULL) < 0;
    if (strcmp(way, "raw-exec") == 0)
        return (int)syscall(SYS_execve, arguments[0], (char *[]){arguments[0], NULL}, environ);
    work(NULL);
    return getenv("LD_PRELOAD") != NULL;
}
