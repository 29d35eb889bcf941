// Wrappers that time the calls which wait for descriptors or sleep. WRAP defines a wrapper, in which `a` to
// `f` are the call's arguments, and NEXT or NEXT_SAMPLED calls the real function. A wait's "target" is what
// it waits for, and its "listener" is a listening socket among that, which marks a server's wait for clients.
#include <errno.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/base/numbers.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/ticks.h"
#include "target/agent/waits/descriptor_name.h"
#include "target/agent/waits/listening.h"
#include "target/agent/waits/wrap_timed.h"

#define ON_SEVERAL(kind, address, count) \
    ((struct wire_target){(uint64_t)(address), (uint64_t)(count), (kind)})

// Asking each descriptor whether it listens is worth it only after a long poll.
static bool has_lasted(const struct wait *wait, uint64_t now_ticks)
{
    return now_ticks - wait->since_ticks > wait_timer_ticks_of_ms(1);
}

// A poll is a wait for the descriptor that ends it. The array is read only after the kernel has accepted it.
static inline void end_poll(struct wait *wait, const struct pollfd *polled, size_t count, int ready)
{
    enum { MOST_SEARCHED = 16 };
    uint64_t now_ticks = ticks_now();
    bool was_accepted = ready >= 0 || errno == EINTR;
    if (was_accepted && count > 1 && has_lasted(wait, now_ticks))
        wait->listener = listening_in_list(polled, count);
    for (size_t i = 0; was_accepted && i < count && count <= MOST_SEARCHED; i++) {
        if (count == 1 || (ready > 0 && polled[i].revents)) {
            wait->target = DESCRIPTOR_TARGET(polled[i].fd);
            break;
        }
    }
    wait_timer_end_at(wait, now_ticks);
}

#define POLL(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = wait_timer_begin_for_caller( \
            __builtin_return_address(0), b ? ON_SEVERAL(WIRE_ON_POLL_LIST, a, b) : ON(WIRE_ON_NOTHING)); \
        long result = NEXT_SAMPLED(name); \
        end_poll(&wait, (const struct pollfd *)a, (size_t)b, (int)result); \
        return result; \
    }

// The descriptors that a select waits to read from. The call leaves only the ready ones in its sets.
struct asked_set {
    size_t count;
    unsigned char bits[FD_SETSIZE / 8];
};

// The kernel has not accepted the set yet, so it is safe to read only on the thread's own stack.
static inline void copy_set(struct asked_set *copy, uint64_t address, int count)
{
    const struct agent_thread *self = this_thread;
    size_t size = ((size_t)count + 7) / 8;
    bool is_on_stack = self->stack_low <= (uint64_t)copy && (uint64_t)copy < address &&
                       address < self->stack_high && size <= self->stack_high - address;
    copy->count = is_on_stack && count > 0 && count <= FD_SETSIZE ? (size_t)count : 0;
    if (copy->count)
        memcpy(copy->bits, (const void *)address, size);
}

static void end_select(struct wait *wait, const struct asked_set *asked, int count,
                       const unsigned char *const sets[2], int ready)
{
    uint64_t now_ticks = ticks_now();
    if (has_lasted(wait, now_ticks))
        wait->listener = listening_in_set(asked->bits, asked->count);
    for (int fd = 0; ready > 0 && fd < MIN(count, FD_SETSIZE); fd++) {
        if (((sets[0] ? sets[0][fd / 8] : 0) | (sets[1] ? sets[1][fd / 8] : 0)) & 1 << fd % 8) {
            wait->target = DESCRIPTOR_TARGET(fd);
            break;
        }
    }
    wait_timer_end_at(wait, now_ticks);
}

#define SELECT(name) \
    WRAP(name, NULL) \
    { \
        struct asked_set asked; \
        copy_set(&asked, (uint64_t)b, (int)a); \
        struct wait wait = wait_timer_begin_for_caller(__builtin_return_address(0), \
                                                       (int)a ? ON_SEVERAL(WIRE_ON_SELECT_SET, b, (int)a) \
                                                              : ON(WIRE_ON_NOTHING)); \
        long result = NEXT_SAMPLED(name); \
        end_select(&wait, &asked, (int)a, (const unsigned char *const[]){(void *)b, (void *)c}, \
                   (int)result); \
        return result; \
    }

// Reports a long gap between two calls of epoll_wait. The event loop was blocked for that time, even if its
// thread never slept.
static void note_time_unpolled(const struct wait *wait)
{
    enum { LONG_MS = 10 };
    struct wire_unpolled gap = {wait->self->waits.slot->polled_at, wait->since_ticks, wait->self->tid};
    if (gap.from_ticks &&
        (int64_t)(gap.to_ticks - gap.from_ticks) > (int64_t)wait_timer_ticks_of_ms(LONG_MS) &&
        agent_owns_process())
        channel_send(WIRE_UNPOLLED, &gap, sizeof gap);
    wait->self->waits.slot->polled_at = 0;
}

#define EPOLL(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = wait_timer_begin_for_caller(__builtin_return_address(0), \
                                                       ON_SEVERAL(WIRE_ON_EPOLL, (unsigned)a, 0)); \
        note_time_unpolled(&wait); \
        long result = NEXT_SAMPLED(name); \
        uint64_t now_ticks = ticks_now(); \
        if (wait.self->waits.slot) \
            wait.self->waits.slot->polled_at = now_ticks; \
        wait_timer_end_at(&wait, now_ticks); \
        return result; \
    }

__attribute__((noinline)) static void note_write(struct agent_thread *self, int fd, uint64_t before_ticks)
{
    int target_errno = errno;
    struct wire_target pipe = {.identity = descriptor_name_of_pipe(fd), .object = WIRE_ON_DESCRIPTOR};
    if (pipe.identity)
        wait_timer_note_release(self, pipe, before_ticks);
    errno = target_errno;
}

// In a quick run of writes the wrapper only notes the start and makes a tail call, which is cheaper. The
// timing then ends when the thread asks for the GIL again. Returns whether this is such a write.
__attribute__((always_inline)) static inline bool leave_write_open(const void *caller, int fd,
                                                                   uint64_t sampled_function)
{
    uint64_t *written_at = &this_thread->waits.written_at[fd & 7],
             now_ticks = this_thread->waits.gil.let_go_at;
    if (now_ticks - *written_at > wait_timer_ticks_of_ms(1) ||
        !wait_timer_leave_open(caller, fd, sampled_function))
        return false;
    *written_at = now_ticks;
    return true;
}

// A write to a pipe may end a reader's wait, so it records the writer's stack. The reader may be in another
// process, so its wait is unknown, but can have begun no earlier than the previous write.
WRAP_IF(write, NULL, !leave_write_open(__builtin_return_address(0), (int)a, SAMPLED_FUNCTION(write)))
{
    struct wait wait = wait_timer_begin_for_caller(__builtin_return_address(0), DESCRIPTOR_TARGET(a));
    uint64_t *written_at = &wait.self->waits.written_at[a & 7], before_ticks = *written_at;
    *written_at = wait.since_ticks;
    if (wait.since_ticks - before_ticks > wait_timer_ticks_of_ms(1) && (int)a > STDERR_FILENO)
        note_write(wait.self, (int)a, before_ticks);
    long result = NEXT_SAMPLED(write);
    wait_timer_end(&wait);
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
ON_FIRST_ARGUMENT(__pread_chk) ON_FIRST_ARGUMENT(__pread64_chk) ON_FIRST_ARGUMENT(__recvfrom_chk)
ON_FIRST_ARGUMENT(preadv2) ON_FIRST_ARGUMENT(pwritev2)
ON_FIRST_ARGUMENT(splice) ON_FIRST_ARGUMENT(vmsplice) ON_FIRST_ARGUMENT(tee) ON_FIRST_ARGUMENT(copy_file_range)

POLL(poll) POLL(__poll_chk) POLL(ppoll) POLL(__ppoll_chk)
EPOLL(epoll_wait) EPOLL(epoll_pwait) EPOLL(epoll_pwait2)
SELECT(select) SELECT(pselect)

TIMED(nanosleep, ON(WIRE_ON_NOTHING))
TIMED(clock_nanosleep, ON(WIRE_ON_NOTHING))
TIMED(thrd_sleep, ON(WIRE_ON_NOTHING))
TIMED(usleep, ON(WIRE_ON_NOTHING))
TIMED(sleep, ON(WIRE_ON_NOTHING))
TIMED(pause, ON(WIRE_ON_NOTHING))
TIMED(sigsuspend, ON(WIRE_ON_NOTHING))

