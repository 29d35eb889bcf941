// A wrapper of pthread_create whose new threads wait on a condition variable before they run their routine.
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

struct start {
    void *(*routine)(void *);
    void *argument;
};

static void *wait_and_start(void *allocated)
{
    struct start start = *(struct start *)allocated;
    free(allocated);
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t never = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&never, &mutex, &(struct timespec){0});
    pthread_mutex_unlock(&mutex);
    return start.routine(start.argument);
}

int pthread_create(pthread_t *id, const pthread_attr_t *attributes, void *(*routine)(void *), void *argument)
{
    __typeof__(pthread_create) *next = dlsym(RTLD_NEXT, "pthread_create");
    struct start *start = malloc(sizeof *start);
    if (!start)
        abort();
    *start = (struct start){routine, argument};
    return next(id, attributes, wait_and_start, start);
}
