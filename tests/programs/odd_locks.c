// Prints what locking gives for each kind of mutex, also after its owner has died. Then waits for a robust
// one that is held, and cancels a thread that has a slow cleanup handler.
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t mutex;
static sem_t is_held, never;

static void make_mutex(int type, int robustness, int protocol)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robustness);
    pthread_mutexattr_setprotocol(&attributes, protocol);
    pthread_mutex_init(&mutex, &attributes);
}

static void *die_holding(void *nothing)
{
    pthread_mutex_lock(&mutex);
    return nothing;
}

static void lock_and_unlock(void)
{
    for (int i = 0; i < 3; i++) {
        printf(" %d", pthread_mutex_lock(&mutex));
        printf(" %d", pthread_mutex_unlock(&mutex));
    }
    puts("");
}

static void try_kind(int type, int protocol)
{
    pthread_t thread;
    make_mutex(type, PTHREAD_MUTEX_STALLED, protocol);
    lock_and_unlock();
    make_mutex(type, PTHREAD_MUTEX_ROBUST, protocol);
    pthread_create(&thread, NULL, die_holding, NULL);
    pthread_join(thread, NULL);
    lock_and_unlock();
}

static void *hold(void *nothing)
{
    pthread_mutex_lock(&mutex);
    sem_post(&is_held);
    usleep(300000);
    pthread_mutex_unlock(&mutex);
    return nothing;
}

__attribute__((noinline)) static void wait_for_robust(void)
{
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void clean_up_slowly(void *unused)
{
    (void)unused;
    struct timespec used = {0};
    while (used.tv_nsec < 50000000)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
}

static void *wait_until_cancelled(void *nothing)
{
    pthread_cleanup_push(clean_up_slowly, NULL);
    sem_wait(&never);
    pthread_cleanup_pop(0);
    return nothing;
}

int main(void)
{
    const int types[] = {PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_RECURSIVE, PTHREAD_MUTEX_ERRORCHECK};
    alarm(60);
    for (int i = 0; i < 3; i++) {
        try_kind(types[i], PTHREAD_PRIO_NONE);
        try_kind(types[i], PTHREAD_PRIO_INHERIT);
    }

    pthread_t holder, cancelled;
    make_mutex(PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_ROBUST, PTHREAD_PRIO_NONE);
    pthread_create(&cancelled, NULL, wait_until_cancelled, NULL);
    pthread_create(&holder, NULL, hold, NULL);
    sem_wait(&is_held);
    wait_for_robust();
    usleep(700000);
    pthread_cancel(cancelled);
    pthread_join(cancelled, NULL);
    return pthread_join(holder, NULL);
}
