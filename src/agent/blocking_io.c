// Wrappers of the calls that wait for descriptors, children and time.
#include <poll.h>

#include "agent/blocking.h"

#define TIMED(name, ...) \
    WRAP(name, NULL) \
    { \
        struct wait wait = waiting_begin_for(__builtin_return_address(0), __VA_ARGS__); \
        long result = NEXT(name); \
        waiting_end(&wait); \
        return result; \
    }

#define ON(kind) ((struct wire_target){.object = (kind)})
#define ON_DESCRIPTOR(fd) ((struct wire_target){.address = (unsigned)(fd), .object = WIRE_ON_DESCRIPTOR})
#define ON_FIRST_ARGUMENT(name) TIMED(name, ON_DESCRIPTOR(a))

// The array is looked at only after the kernel has accepted it.
#define POLL(name) \
    WRAP(name, NULL) \
    { \
        struct wait wait = \
            waiting_begin_for(__builtin_return_address(0), ON(b ? WIRE_ON_DESCRIPTORS : WIRE_ON_NOTHING)); \
        long result = NEXT(name); \
        if ((int)result >= 0 && b == 1) \
            wait.target = ON_DESCRIPTOR(((const struct pollfd *)a)->fd); \
        waiting_end(&wait); \
        return result; \
    }

// clang-format off
ON_FIRST_ARGUMENT(read) ON_FIRST_ARGUMENT(__read_chk) ON_FIRST_ARGUMENT(readv) ON_FIRST_ARGUMENT(pread)
ON_FIRST_ARGUMENT(pread64) ON_FIRST_ARGUMENT(preadv) ON_FIRST_ARGUMENT(preadv64) ON_FIRST_ARGUMENT(preadv64v2)
ON_FIRST_ARGUMENT(write) ON_FIRST_ARGUMENT(writev) ON_FIRST_ARGUMENT(pwrite) ON_FIRST_ARGUMENT(pwrite64)
ON_FIRST_ARGUMENT(pwritev) ON_FIRST_ARGUMENT(pwritev64) ON_FIRST_ARGUMENT(pwritev64v2)
ON_FIRST_ARGUMENT(recv) ON_FIRST_ARGUMENT(__recv_chk) ON_FIRST_ARGUMENT(recvfrom) ON_FIRST_ARGUMENT(recvmsg)
ON_FIRST_ARGUMENT(recvmmsg) ON_FIRST_ARGUMENT(send) ON_FIRST_ARGUMENT(sendto) ON_FIRST_ARGUMENT(sendmsg)
ON_FIRST_ARGUMENT(sendmmsg) ON_FIRST_ARGUMENT(sendfile) ON_FIRST_ARGUMENT(sendfile64)
ON_FIRST_ARGUMENT(accept) ON_FIRST_ARGUMENT(accept4) ON_FIRST_ARGUMENT(connect)
ON_FIRST_ARGUMENT(fsync) ON_FIRST_ARGUMENT(fdatasync) ON_FIRST_ARGUMENT(flock)

POLL(poll) POLL(__poll_chk) POLL(ppoll)
TIMED(epoll_wait, ON(WIRE_ON_DESCRIPTORS))
TIMED(epoll_pwait, ON(WIRE_ON_DESCRIPTORS))
TIMED(select, ON((int)a ? WIRE_ON_DESCRIPTORS : WIRE_ON_NOTHING))
TIMED(pselect, ON((int)a ? WIRE_ON_DESCRIPTORS : WIRE_ON_NOTHING))

TIMED(nanosleep, ON(WIRE_ON_NOTHING))
TIMED(clock_nanosleep, ON(WIRE_ON_NOTHING))
TIMED(usleep, ON(WIRE_ON_NOTHING))
TIMED(sleep, ON(WIRE_ON_NOTHING))
TIMED(pause, ON(WIRE_ON_NOTHING))

TIMED(wait, ON(WIRE_ON_CHILD))
TIMED(waitpid, ON(WIRE_ON_CHILD))
TIMED(waitid, ON(WIRE_ON_CHILD))
TIMED(wait4, ON(WIRE_ON_CHILD))
