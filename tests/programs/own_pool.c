// A thread pool that plait cannot know, in several styles, and background threads that work for nobody.
// A job runs one task twice, and so on two workers.
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "spin.h"

enum style { SCHEDULER, PIPE, SPINNING, NEW_THREADS };
enum { PARTS = 2, QUEUE_SIZE = 64 };

struct job {
    void (*task)(double amount);
    double amount, cpu_seconds;
    int unfinished;
};

void pool_start(enum style chosen);
struct job *pool_submit(void (*task)(double), double amount);
double pool_collect(struct job *job);
double pool_run(void (*task)(double), double amount);
void pool_compute(double seconds);
void pool_submit_from_new_thread(void (*task)(double), double amount);
void pool_start_dispatcher(void);
void pool_dispatch(void);
double pool_collect_in_two_steps(struct job *job);
void pool_listen(void);
int pool_count_jobs(void);
void start_background_threads(void);
void start_busy_thread(void);
void compute(double seconds);
void compute_with_company(double seconds);
void compute_in_two_steps(double seconds);
void nap(double seconds);
void allocate(double bytes);
void meet(double seconds);
void spin_politely(double seconds);

atomic_int finished_jobs;

static enum style style;
static struct job *queue[QUEUE_SIZE];
static atomic_int queued, taken;
static int pipe_ends[2];
static sem_t for_scheduler, for_dispatcher, has_come;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, is_done = PTHREAD_COND_INITIALIZER;

__attribute__((noinline)) void compute(double seconds)
{
    spin(seconds);
}

int pool_count_jobs(void)
{
    return queued / PARTS;
}

// Begins once a second job has been submitted.
void compute_with_company(double seconds)
{
    while (pool_count_jobs() < 2)
        usleep(1000);
    spin(seconds);
}

// Tells pool_collect_in_two_steps when the first step is done.
void compute_in_two_steps(double seconds)
{
    spin(seconds / 4);
    sem_post(&has_come);
    spin(seconds * 3 / 4);
}

void nap(double seconds)
{
    usleep((useconds_t)(seconds * 1e6));
}

void allocate(double bytes)
{
    static void *volatile kept;
    kept = malloc((size_t)bytes);
    (void)kept;
}

// The first part of the job waits for the second, which comes this much later.
void meet(double seconds)
{
    static atomic_int arrivals;
    if (arrivals++ == 0) {
        if (sem_wait(&has_come) != 0)
            abort();
    } else {
        nap(seconds);
        sem_post(&has_come);
    }
}

void spin_politely(double seconds)
{
    for (double end = thread_seconds() + seconds; thread_seconds() < end;) {
        for (int i = 0; i < 100000; i++) {
#ifdef __aarch64__
            __asm__ volatile("isb");
#else
            __asm__ volatile("pause");
#endif
        }
    }
}

static void start_thread(void *(*routine)(void *), const char *name)
{
    pthread_t thread;
    pthread_create(&thread, NULL, routine, (void *)name);
    pthread_detach(thread);
}

static struct job *take_job(void)
{
    char token;
    if (style == PIPE && read(pipe_ends[0], &token, 1) != 1)
        abort();
    for (struct job *job = NULL;;) {
        while (style == SPINNING && taken == queued) {
        }
        pthread_mutex_lock(&lock);
        while (style == SCHEDULER && taken == queued)
            pthread_cond_wait(&has_work, &lock);
        if (taken < queued)
            job = queue[taken++ % QUEUE_SIZE];
        pthread_mutex_unlock(&lock);
        if (job)
            return job;
    }
}

static void *work(void *name)
{
    pthread_setname_np(pthread_self(), name);
    do {
        struct job *job = take_job();
        double start = thread_seconds();
        job->task(job->amount);
        pthread_mutex_lock(&lock);
        job->cpu_seconds += thread_seconds() - start;
        if (--job->unfinished == 0) {
            finished_jobs++;
            pthread_cond_broadcast(&is_done);
        }
        pthread_mutex_unlock(&lock);
    } while (style != NEW_THREADS);
    return NULL;
}

static void *schedule(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (sem_wait(&for_scheduler) == 0)
        pthread_cond_broadcast(&has_work);
    return NULL;
}

void pool_start(enum style chosen)
{
    style = chosen;
    if (pipe(pipe_ends) != 0 || sem_init(&for_scheduler, 0, 0) != 0 || sem_init(&has_come, 0, 0) != 0)
        abort();
    if (style == SCHEDULER)
        start_thread(schedule, "scheduler");
    for (int i = 0; i < PARTS && style != NEW_THREADS; i++)
        start_thread(work, "worker");
}

struct job *pool_submit(void (*task)(double), double amount)
{
    struct job *job = malloc(sizeof *job);
    *job = (struct job){.task = task, .amount = amount, .unfinished = PARTS};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < PARTS; i++)
        queue[queued++ % QUEUE_SIZE] = job;
    pthread_mutex_unlock(&lock);
    if (style == SCHEDULER)
        sem_post(&for_scheduler);
    if (style == PIPE && write(pipe_ends[1], "..", PARTS) != PARTS)
        abort();
    for (int i = 0; i < PARTS && style == NEW_THREADS; i++)
        start_thread(work, "worker");
    return job;
}

// Returns the CPU time of the job's tasks.
double pool_collect(struct job *job)
{
    pthread_mutex_lock(&lock);
    while (job->unfinished)
        pthread_cond_wait(&is_done, &lock);
    pthread_mutex_unlock(&lock);
    double seconds = job->cpu_seconds;
    free(job);
    return seconds;
}

double pool_collect_in_two_steps(struct job *job)
{
    if (sem_wait(&has_come) != 0)
        abort();
    return pool_collect(job);
}

static void *submit_request(void *request)
{
    const struct job *job = request;
    return pool_submit(job->task, job->amount);
}

// The caller wakes nobody, and never waits. Only `finished_jobs` tells it of the end.
void pool_submit_from_new_thread(void (*task)(double), double amount)
{
    static struct job request;
    request = (struct job){.task = task, .amount = amount};
    pthread_t thread;
    pthread_create(&thread, NULL, submit_request, &request);
    pthread_detach(thread);
}

double pool_run(void (*task)(double), double amount)
{
    return pool_collect(pool_submit(task, amount));
}

static void *dispatch(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (sem_wait(&for_dispatcher) == 0)
        pool_run(compute, 0.01);
    return NULL;
}

void pool_start_dispatcher(void)
{
    if (sem_init(&for_dispatcher, 0, 0) != 0)
        abort();
    start_thread(dispatch, "dispatcher");
}

// Returns at once, and the dispatcher runs a short job and waits for it.
void pool_dispatch(void)
{
    sem_post(&for_dispatcher);
}

// Can be the task of another pool.
void pool_compute(double seconds)
{
    pool_run(compute, seconds);
}

// Waits for a message that never comes.
void pool_listen(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    sem_wait(&never);
}

static void *run_timer(void *name)
{
    pthread_setname_np(pthread_self(), name);
    while (usleep(20000) == 0)
        spin(0.005);
    return NULL;
}

static void *run_purger(void *name)
{
    pthread_setname_np(pthread_self(), name);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t is_urgent = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    for (struct timespec deadline; clock_gettime(CLOCK_REALTIME, &deadline) == 0;) {
        long nanoseconds = deadline.tv_nsec + 20000000;
        deadline = (struct timespec){deadline.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
        pthread_cond_timedwait(&is_urgent, &mutex, &deadline);
        spin(0.005);
    }
    return NULL;
}

static void *run_network(void *name)
{
    pthread_setname_np(pthread_self(), name);
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        abort();
    while (poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 20) == 0)
        spin(0.005);
    return NULL;
}

void start_background_threads(void)
{
    start_thread(run_timer, "own-timer");
    start_thread(run_purger, "own-purger");
    start_thread(run_network, "own-network");
}

static void *run_for_ever(void *name)
{
    pthread_setname_np(pthread_self(), name);
    for (;;)
        count_to(100000);
    return NULL;
}

void start_busy_thread(void)
{
    start_thread(run_for_ever, "own-busy");
}
