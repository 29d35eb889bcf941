// Waits for each kind of object that another thread releases, and prints how long each round took. Then
// checks that wrapped calls keep their results, errno, timeouts and cancellation.
#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) ((condition) ? (void)0 : (puts(#condition), exit(1)))

enum { ROUNDS = 7 };
enum kind { MUTEX, RWLOCK, CONDITION, BARRIER, FUTEX, THREAD, KINDS };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER, guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static pthread_barrier_t barrier;
static sem_t held, never;
static int futex;
static atomic_int is_about_to_wait;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int main_thread_sleeps(void)
{
    char text[256] = {0};
    FILE *file = fopen("/proc/self/stat", "r");
    CHECK(file && fread(text, 1, sizeof text - 1, file) && fclose(file) == 0);
    return strstr(text, ") S") != NULL;
}

__attribute__((noinline)) static void *holder(void *argument)
{
    enum kind kind = (enum kind)(long)argument;
    pthread_mutex_lock(&mutex);
    pthread_rwlock_wrlock(&rwlock);
    sem_post(&held);
    while (!is_about_to_wait || !main_thread_sleeps())
        usleep(100);
    usleep(25000);
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_unlock(&rwlock);
    if (kind == CONDITION)
        pthread_cond_signal(&changed);
    if (kind == BARRIER)
        pthread_barrier_wait(&barrier);
    if (kind == FUTEX)
        CHECK(syscall(SYS_futex, &futex, FUTEX_WAKE_PRIVATE, 1) == 1);
    return NULL;
}

__attribute__((noinline)) static double waiter(enum kind kind, pthread_t other)
{
    double start = now();
    is_about_to_wait = 1;
    if (kind == MUTEX)
        CHECK(pthread_mutex_lock(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    else if (kind == RWLOCK)
        CHECK(pthread_rwlock_rdlock(&rwlock) == 0 && pthread_rwlock_unlock(&rwlock) == 0);
    else if (kind == CONDITION)
        CHECK(pthread_cond_wait(&changed, &guard) == 0);
    else if (kind == BARRIER)
        pthread_barrier_wait(&barrier);
    else if (kind == FUTEX)
        CHECK(syscall(SYS_futex, &futex, FUTEX_WAIT_PRIVATE, 0, NULL) == 0);
    else
        CHECK(pthread_join(other, NULL) == 0);
    is_about_to_wait = 0;
    return now() - start;
}

static void *wait_for_ever(void *nothing)
{
    sem_wait(&never);
    return nothing;
}

// Leaves about 1 KiB of its stack.
static void *nap_on_a_full_stack(void *nothing)
{
    pthread_attr_t attributes;
    void *end;
    size_t size;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0 &&
          pthread_attr_getstack(&attributes, &end, &size) == 0);
    volatile char filler[(char *)&size - (char *)end - 1024];
    filler[0] = 0;
    usleep(1000);
    return filler[0] ? NULL : nothing;
}

static void check_calls(void)
{
    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    usleep(1000000);
    pthread_cancel(thread);
    CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);

    pthread_create(&thread, NULL, nap_on_a_full_stack, NULL);
    CHECK(pthread_join(thread, NULL) == 0);

    char byte;
    struct pollfd *volatile wild = (struct pollfd *)8;
    CHECK(read(-1, &byte, 1) == -1 && errno == EBADF);
    CHECK(poll(wild, 1, 0) == -1 && errno == EFAULT);
    CHECK(syscall(SYS_futex, &futex, FUTEX_WAIT_PRIVATE, 1, NULL) == -1 && errno == EAGAIN);
    CHECK(syscall(SYS_mmap, 0L, 4096L, (long)PROT_READ, (long)(MAP_PRIVATE | MAP_ANONYMOUS), -1L, 1L) == -1 &&
          errno == EINVAL);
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
    static const char *const names[] = {"mutex",   "rwlock", "condition variable",
                                        "barrier", "futex",  "Thread"};
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_mutex_lock(&guard);
    for (long kind = 0; kind < KINDS; kind++) {
        printf("%s\"%s\": [", kind ? "], " : "{", names[kind]);
        for (int i = 0; i < ROUNDS; i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, holder, (void *)kind);
            sem_wait(&held);
            printf("%s%f", i ? ", " : "", waiter((enum kind)kind, thread));
            if (kind != THREAD)
                pthread_join(thread, NULL);
        }
    }
    check_calls();
    check_old_version();
    puts("]}");
    return 0;
}
