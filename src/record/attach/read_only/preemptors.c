#include "record/attach/read_only/preemptors.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "record/attach/read_only/priority.h"

#define LONGEST_STAY_NS MILLISECOND
#define PATIENCE_NS (100 * MICROSECOND)

enum preemptor_state { PREEMPTOR_UNUSABLE, PREEMPTOR_FREE, PREEMPTOR_CALLED, PREEMPTOR_TAKEN };

struct preemptor {
    int cpu;
    int calls_fd; // an epoll of `bell_fd` and `awaited_fd`
    int bell_fd;
    int awaited_fd; // or -1
    _Atomic enum preemptor_state state;
};

static bool pin_to(int cpu)
{
    size_t size = CPU_ALLOC_SIZE(cpu + 1);
    cpu_set_t *only = alloc_zeroed(1, size);
    CPU_SET_S((size_t)cpu, size, only);
    bool is_pinned = sched_setaffinity(0, size, only) == 0;
    free(only);
    return is_pinned;
}

static void *serve(void *argument)
{
    struct preemptor *preemptor = argument;
    if (!priority_ask_for_real_time())
        priority_ask_for_short_turns();
    if (!pin_to(preemptor->cpu))
        return NULL;
    preemptor->state = PREEMPTOR_FREE;
    for (;;) {
        epoll_wait(preemptor->calls_fd, &(struct epoll_event){0}, 1, -1);
        enum preemptor_state called = PREEMPTOR_CALLED;
        if (!atomic_compare_exchange_strong(&preemptor->state, &called, PREEMPTOR_TAKEN))
            continue;
        int64_t deadline_ns = clock_now_ns() + LONGEST_STAY_NS;
        while (preemptor->state == PREEMPTOR_TAKEN && clock_now_ns() < deadline_ns) {
        }
    }
}

// The epoll is edge-triggered, so that the preemptor need not read the descriptor.
static bool listen_to(const struct preemptor *preemptor, int fd)
{
    return epoll_ctl(preemptor->calls_fd, EPOLL_CTL_ADD, fd,
                     &(struct epoll_event){.events = EPOLLIN | EPOLLET}) == 0;
}

static struct preemptor *start_preemptor(int cpu)
{
    struct preemptor *preemptor = NEW(struct preemptor);
    preemptor->cpu = cpu;
    preemptor->calls_fd = epoll_create1(EPOLL_CLOEXEC);
    preemptor->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    preemptor->awaited_fd = -1;
    pthread_t thread;
    if (listen_to(preemptor, preemptor->bell_fd) && pthread_create(&thread, NULL, serve, preemptor) == 0)
        pthread_detach(thread);
    return preemptor;
}

struct preemptor *preemptors_find(preemptor_vec *preemptors, int cpu)
{
    struct preemptor **place = vec_slot(preemptors, (size_t)cpu);
    if (!*place)
        *place = start_preemptor(cpu);
    return (*place)->state == PREEMPTOR_FREE ? *place : NULL;
}

void preemptor_call(struct preemptor *preemptor)
{
    preemptor->state = PREEMPTOR_CALLED;
    eventfd_write(preemptor->bell_fd, 1);
}

void preemptor_call_upon(struct preemptor *preemptor, int fd)
{
    preemptor->state = PREEMPTOR_CALLED;
    preemptor->awaited_fd = listen_to(preemptor, fd) ? fd : -1;
}

bool preemptor_wait(const struct preemptor *preemptor)
{
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    while (preemptor->state != PREEMPTOR_TAKEN && clock_now_ns() < deadline_ns) {
    }
    return preemptor->state == PREEMPTOR_TAKEN;
}

void preemptor_release(struct preemptor *preemptor)
{
    preemptor->state = PREEMPTOR_FREE;
    if (preemptor->awaited_fd >= 0)
        epoll_ctl(preemptor->calls_fd, EPOLL_CTL_DEL, preemptor->awaited_fd, NULL);
    preemptor->awaited_fd = -1;
}
