// glibc's thrd_create does not pass through the wrapper of pthread_create, so this one does.
#include <errno.h>
#include <pthread.h>
#include <threads.h>

#include "target/agent/waits/wrapper.h"

INTERCEPT(thrd_create)
{
    (void)d, (void)e, (void)f;
    // Both kinds of routine return their result in the same register, and thrd_join keeps only an int of it.
    int failure = pthread_create((pthread_t *)a, NULL, (void *(*)(void *))b, (void *)c);
    if (!failure)
        return thrd_success;
    return failure == ENOMEM ? thrd_nomem : thrd_error;
}
