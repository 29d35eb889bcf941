// glibc's thrd_create does not pass through the wrapper of pthread_create, so this one does.
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "agent/agent.h"

WRAPPER int thrd_create(thrd_t *id, thrd_start_t routine, void *argument)
{
    // Both kinds of routine return their result in the same register, and thrd_join keeps only an int of it.
    void *(*as_pthread_routine)(void *) = (void *(*)(void *))(void (*)(void))routine;
    int failure = pthread_create(id, NULL, as_pthread_routine, argument);
    if (!failure)
        return thrd_success;
    return failure == ENOMEM ? thrd_nomem : thrd_error;
}
