#include "record/attach/read_only/seats.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "record/attach/read_only/urgency.h"

#define LONGEST_STAY_NS MILLISECOND
#define PATIENCE_NS (100 * MICROSECOND)

enum seat_state { SEAT_UNUSABLE, SEAT_FREE, SEAT_CALLED, SEAT_TAKEN };

struct seat {
    int cpu;
    int calls_fd; // an epoll of the bell, and of the descriptor of the present call
    int bell_fd;
    int awaited_fd; // or -1
    _Atomic enum seat_state state;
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
    struct seat *seat = argument;
    if (!urgency_ask_for_real_time())
        urgency_ask_for_short_turns();
    if (!pin_to(seat->cpu))
        return NULL;
    seat->state = SEAT_FREE;
    for (;;) {
        epoll_wait(seat->calls_fd, &(struct epoll_event){0}, 1, -1);
        enum seat_state called = SEAT_CALLED;
        if (!atomic_compare_exchange_strong(&seat->state, &called, SEAT_TAKEN))
            continue;
        int64_t deadline_ns = clock_now_ns() + LONGEST_STAY_NS;
        while (seat->state == SEAT_TAKEN && clock_now_ns() < deadline_ns) {
        }
    }
}

// The trigger is an edge, so that the seat need not read the descriptor.
static bool listen_to(const struct seat *seat, int fd)
{
    return epoll_ctl(seat->calls_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN | EPOLLET}) ==
           0;
}

static struct seat *start_seat(int cpu)
{
    struct seat *seat = NEW(struct seat);
    seat->cpu = cpu;
    seat->calls_fd = epoll_create1(EPOLL_CLOEXEC);
    seat->bell_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    seat->awaited_fd = -1;
    pthread_t thread;
    if (listen_to(seat, seat->bell_fd) && pthread_create(&thread, NULL, serve, seat) == 0)
        pthread_detach(thread);
    return seat;
}

struct seat *seats_find(seat_vec *seats, int cpu)
{
    struct seat **place = vec_slot(seats, (size_t)cpu);
    if (!*place)
        *place = start_seat(cpu);
    return (*place)->state == SEAT_FREE ? *place : NULL;
}

void seat_call(struct seat *seat)
{
    seat->state = SEAT_CALLED;
    eventfd_write(seat->bell_fd, 1);
}

void seat_call_upon(struct seat *seat, int fd)
{
    seat->state = SEAT_CALLED;
    seat->awaited_fd = listen_to(seat, fd) ? fd : -1;
}

bool seat_wait(const struct seat *seat)
{
    int64_t deadline_ns = clock_now_ns() + PATIENCE_NS;
    while (seat->state != SEAT_TAKEN && clock_now_ns() < deadline_ns) {
    }
    return seat->state == SEAT_TAKEN;
}

void seat_release(struct seat *seat)
{
    seat->state = SEAT_FREE;
    if (seat->awaited_fd >= 0)
        epoll_ctl(seat->calls_fd, EPOLL_CTL_DEL, seat->awaited_fd, NULL);
    seat->awaited_fd = -1;
}
