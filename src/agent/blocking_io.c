// Wrappers of the calls that wait for descriptors and time.
#include <errno.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/blocking.h"
#include "agent/channel.h"
#include "agent/descriptor_name.h"
#include "base/numbers.h"

#define TIMED_IF(name, when, ...) \
    WRAP_IF(name, NULL, when) \
    { \
        struct wait wait = waiting_begin_for(__builtin_return_address(0), __VA_ARGS__); \
        long result = NEXT(name); \
        waiting_end(&wait); \
        return result; \
    }

#define ON(kind) ((struct wire_target){.object = (kind)})
#define TIMED(name, target) TIMED_IF(name, true, target)
#define ON_FIRST_ARGUMENT(name) \
    TIMED_IF(name, !waiting_leave_open(__builtin_return_address(0), (int)a), WAITING_ON_DESCRIPTOR(a))

// A poll is a wait for the descriptor that ends it. The array is read only after the kernel has accepted it.
static void name_polled(struct wait *wait, const struct pollfd *polled, long count, int ready)
{
    enum { MOST_SEARCHED = 16 };
    for (long i = 0; ready >= 0 && i < count && count <= MOST_SEARCHED; i++) {
        if (count == 1 || polled[i].revents) {
            wait->target = WAITING_ON_DESCRIPTOR(polled[i].fd);
            return;
        }
    }
}

#define POLL(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = \
            waiting_begin_for(__builtin_return_address(0), ON(b ? WIRE_ON_DESCRIPTORS : WIRE_ON_NOTHING)); \
        long result = NEXT(name); \
        name_polled(&wait, (const struct pollfd *)a, b, (int)result); \
        waiting_end(&wait); \
        return result; \
    }

// The sets have only the ready descriptors afterwards.
static void name_selected(struct wait *wait, int count, const unsigned char *const sets[2], int ready)
{
    for (int fd = 0; ready > 0 && fd < MIN(count, FD_SETSIZE); fd++) {
        if (((sets[0] ? sets[0][fd / 8] : 0) | (sets[1] ? sets[1][fd / 8] : 0)) & 1 << fd % 8) {
            wait->target = WAITING_ON_DESCRIPTOR(fd);
            return;
        }
    }
}

#define SELECT(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = waiting_begin_for(__builtin_return_address(0), \
                                             ON((int)a ? WIRE_ON_DESCRIPTORS : WIRE_ON_NOTHING)); \
        long result = NEXT(name); \
        name_selected(&wait, (int)a, (const unsigned char *const[]){(void *)b, (void *)c}, (int)result); \
        waiting_end(&wait); \
        return result; \
    }

// An event loop that does not poll for long is blocked, though it may never wait.
static void note_time_unpolled(const struct wait *wait)
{
    enum { LONG_MS = 10 };
    struct wire_unpolled gap = {wait->self->waits.slot->polled_at, wait->since_ticks, wait->self->tid};
    if (gap.from_ticks && (int64_t)(gap.to_ticks - gap.from_ticks) > (int64_t)waiting_ticks_of_ms(LONG_MS) &&
        agent_owns_process())
        channel_send(WIRE_UNPOLLED, &gap, sizeof gap);
    wait->self->waits.slot->polled_at = 0;
}

#define EPOLL(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = waiting_begin_for(__builtin_return_address(0), ON(WIRE_ON_DESCRIPTORS)); \
        note_time_unpolled(&wait); \
        long result = NEXT(name); \
        uint64_t now_ticks = lane_ticks(); \
        if (wait.self->waits.slot) \
            wait.self->waits.slot->polled_at = now_ticks; \
        waiting_end_at(&wait, now_ticks); \
        return result; \
    }

__attribute__((noinline)) static void note_write(struct agent_thread *self, int fd, uint64_t before_ticks)
{
    int target_errno = errno;
    struct wire_target pipe = {.identity = descriptor_name_of_pipe(fd), .object = WIRE_ON_DESCRIPTOR};
    if (pipe.identity)
        waiting_note_release(self, pipe, before_ticks);
    errno = target_errno;
}

__attribute__((always_inline)) static inline bool leave_write_open(const void *caller, int fd)
{
    uint64_t *written_at = &this_thread->waits.written_at[fd & 7],
             now_ticks = this_thread->waits.gil.let_go_at;
    if (now_ticks - *written_at > waiting_ticks_of_ms(1) || !waiting_leave_open(caller, fd))
        return false;
    *written_at = now_ticks;
    return true;
}

// The reader of a pipe may be in another process. It can have waited only since the write before.
WRAP_IF(write, NULL, !leave_write_open(__builtin_return_address(0), (int)a))
{
    struct wait wait = waiting_begin_for(__builtin_return_address(0), WAITING_ON_DESCRIPTOR(a));
    uint64_t *written_at = &wait.self->waits.written_at[a & 7], before_ticks = *written_at;
    *written_at = wait.since_ticks;
    if (wait.since_ticks - before_ticks > waiting_ticks_of_ms(1) && (int)a > STDERR_FILENO)
        note_write(wait.self, (int)a, before_ticks);
    long result = NEXT(write);
    waiting_end(&wait);
    return result;
}

// What is written to one end is read from the other, which has another identity.
WRAP(socketpair, NULL)
{
    long result = NEXT(socketpair);
    int target_errno = errno;
    if ((int)result == 0 && agent_owns_process()) {
        struct wire_socket_pair pair = {
            {descriptor_name_of_pipe(((const int *)d)[0]), descriptor_name_of_pipe(((const int *)d)[1])}};
        channel_send(WIRE_SOCKET_PAIR, &pair, sizeof pair);
    }
    errno = target_errno;
    return result;
}

// clang-format off
ON_FIRST_ARGUMENT(read) ON_FIRST_ARGUMENT(__read_chk) ON_FIRST_ARGUMENT(readv) ON_FIRST_ARGUMENT(pread)
ON_FIRST_ARGUMENT(pread64) ON_FIRST_ARGUMENT(preadv) ON_FIRST_ARGUMENT(preadv64) ON_FIRST_ARGUMENT(preadv64v2)
ON_FIRST_ARGUMENT(writev) ON_FIRST_ARGUMENT(pwrite) ON_FIRST_ARGUMENT(pwrite64)
ON_FIRST_ARGUMENT(pwritev) ON_FIRST_ARGUMENT(pwritev64) ON_FIRST_ARGUMENT(pwritev64v2)
ON_FIRST_ARGUMENT(recv) ON_FIRST_ARGUMENT(__recv_chk) ON_FIRST_ARGUMENT(recvfrom) ON_FIRST_ARGUMENT(recvmsg)
ON_FIRST_ARGUMENT(recvmmsg) ON_FIRST_ARGUMENT(send) ON_FIRST_ARGUMENT(sendto) ON_FIRST_ARGUMENT(sendmsg)
ON_FIRST_ARGUMENT(sendmmsg) ON_FIRST_ARGUMENT(sendfile) ON_FIRST_ARGUMENT(sendfile64)
ON_FIRST_ARGUMENT(accept) ON_FIRST_ARGUMENT(accept4) ON_FIRST_ARGUMENT(connect)
ON_FIRST_ARGUMENT(fsync) ON_FIRST_ARGUMENT(fdatasync) ON_FIRST_ARGUMENT(flock)

POLL(poll) POLL(__poll_chk) POLL(ppoll)
EPOLL(epoll_wait) EPOLL(epoll_pwait) EPOLL(epoll_pwait2)
SELECT(select) SELECT(pselect)

TIMED(nanosleep, ON(WIRE_ON_NOTHING))
TIMED(clock_nanosleep, ON(WIRE_ON_NOTHING))
TIMED(usleep, ON(WIRE_ON_NOTHING))
TIMED(sleep, ON(WIRE_ON_NOTHING))
TIMED(pause, ON(WIRE_ON_NOTHING))

