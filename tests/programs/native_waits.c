// Waits for a mutex that another thread holds, and prints how long that took. Then checks that wrapped
// calls keep their results, errno, timeouts and cancellation.
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

enum { ROUNDS = 10 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t held, never;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

__attribute__((noinline)) static void *holder(void *nothing)
{
    pthread_mutex_lock(&mutex);
    sem_post(&held);
    usleep(30000);
    pthread_mutex_unlock(&mutex);
    return nothing;
}

__attribute__((noinline)) static double waiter(void)
{
    double start = now();
    pthread_mutex_lock(&mutex);
    double took = now() - start;
    pthread_mutex_unlock(&mutex);
    return took;
}

static void *wait_for_ever(void *nothing)
{
    sem_wait(&never);
    return nothing;
}

static void check_calls(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    usleep(5000);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);

    char byte;
    struct pollfd *volatile wild = (struct pollfd *)8;
    CHECK(read(-1, &byte, 1) == -1 && errno == EBADF);
    CHECK(poll(wild, 1, 0) == -1 && errno == EFAULT);
    double start = now();
    errno = EDOM;
    CHECK(poll(NULL, 0, 20) == 0 && errno == EDOM && now() - start >= 0.02);

    pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    CHECK(pthread_mutex_lock(&checked) == 0);
    CHECK(pthread_mutex_lock(&checked) == EDEADLK);
    CHECK(pthread_cond_timedwait(&condition, &checked, &(struct timespec){0}) == ETIMEDOUT);
}

#ifdef __x86_64__
// In this version a condition variable is a pointer, which its first use fills in.
int old_signal(pthread_cond_t *condition);
__asm__(".symver old_signal, pthread_cond_signal@GLIBC_2.2.5");

static void check_old_version(void)
{
    static union {
        pthread_cond_t condition;
        void *pointer;
    } old;
    CHECK(old_signal(&old.condition) == 0 && old.pointer);
}
#else
static void check_old_version(void)
{
}
#endif

int main(void)
{
    double took = 0;
    for (int i = 0; i < ROUNDS; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, holder, NULL);
        sem_wait(&held);
        took += waiter();
        pthread_join(thread, NULL);
    }
    check_calls();
    check_old_version();
    printf("%f\n", took);
    return 0;
}
