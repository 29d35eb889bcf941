// A pool of one worker. Built with -foptimize-sibling-calls, its functions have left the stack by the time
// that they wait for the worker, or wake it.
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdlib.h>

#include "spin.h"

void tail_start(bool is_on_heap);
void tail_submit(void (*chosen)(void));
void tail_collect(void);
void tail_run(void (*chosen)(void));
void first_task(void);
void second_task(void);

static sem_t static_semaphores[2], *has_work, *is_done;
static void (*task)(void);
static volatile int last_task; // setting it keeps a task on the stack, and the two apart

void first_task(void)
{
    spin(0.1);
    last_task = 1;
}

void second_task(void)
{
    spin(0.1);
    last_task = 2;
}

static void *work(void *unused)
{
    while (sem_wait(has_work) == 0) {
        task();
        sem_post(is_done);
    }
    return unused;
}

void tail_start(bool is_on_heap)
{
    has_work = is_on_heap ? malloc(sizeof static_semaphores) : static_semaphores;
    is_done = has_work + 1;
    pthread_t thread;
    if (sem_init(has_work, 0, 0) != 0 || sem_init(is_done, 0, 0) != 0 ||
        pthread_create(&thread, NULL, work, NULL) != 0)
        abort();
}

void tail_submit(void (*chosen)(void))
{
    task = chosen;
    sem_post(has_work);
}

void tail_collect(void)
{
    sem_wait(is_done);
}

void tail_run(void (*chosen)(void))
{
    task = chosen;
    sem_post(has_work);
    sem_wait(is_done);
}
