// Wrappers of the calls that open, examine, move, lock and flush files, and of those that talk to devices and
// queues.
//
// Each times its call, and names what the call waits for: a path, a descriptor or the kernel. `a` to `f` are
// the call's arguments, and NEXT_SAMPLED calls the real function.
#include <fcntl.h>
#include <unistd.h>

#include "target/agent/waits/wrap_timed.h"

// After a successful open the wait is attributed to the descriptor, from which the whole path can be found.
#define OPEN(name, path) \
    WRAP(name, NULL) \
    { \
        struct wait wait = \
            wait_timer_begin_for_caller(__builtin_return_address(0), ON_TEXT(WIRE_ON_PATH, path)); \
        long result = NEXT_SAMPLED(name); \
        if ((int)result >= 0) \
            wait.target = DESCRIPTOR_TARGET(result); \
        wait_timer_end(&wait); \
        return result; \
    }

#define ON_PATH(name, path) TIMED(name, ON_TEXT(WIRE_ON_PATH, path))
#define FCNTL(name) TIMED_IF(name, (int)b == F_SETLKW || (int)b == F_OFD_SETLKW, DESCRIPTOR_TARGET(a))
#define LOCKF(name) TIMED_IF(name, (int)b == F_LOCK, DESCRIPTOR_TARGET(a))
#define ON_SYSTEM_V(kind) ((struct wire_target){.identity = (unsigned)a, .object = (kind)})

// clang-format off
OPEN(open, a) OPEN(open64, a) OPEN(__open_2, a) OPEN(__open64_2, a) OPEN(creat, a) OPEN(creat64, a)
OPEN(openat, b) OPEN(openat64, b) OPEN(__openat_2, b) OPEN(__openat64_2, b)
TIMED_WITH_USER_WORK(fopen, ON_TEXT(WIRE_ON_PATH, a)) TIMED_WITH_USER_WORK(fopen64, ON_TEXT(WIRE_ON_PATH, a))

ON_PATH(stat, a) ON_PATH(stat64, a) ON_PATH(lstat, a) ON_PATH(lstat64, a)
ON_PATH(fstatat, b) ON_PATH(fstatat64, b) ON_PATH(statx, b) ON_FIRST_ARGUMENT(fstat) ON_FIRST_ARGUMENT(fstat64)
// Programs that were built before glibc 2.33 call these instead, with a version number first.
ON_PATH(__xstat, b) ON_PATH(__xstat64, b) ON_PATH(__lxstat, b) ON_PATH(__lxstat64, b)
ON_PATH(__fxstatat, c) ON_PATH(__fxstatat64, c) TIMED(__fxstat, DESCRIPTOR_TARGET(b)) TIMED(__fxstat64, DESCRIPTOR_TARGET(b))
ON_PATH(mkdir, a) ON_PATH(rmdir, a) ON_PATH(unlink, a) ON_PATH(unlinkat, b) ON_PATH(rename, a) ON_PATH(renameat, b)

FCNTL(fcntl) FCNTL(fcntl64) LOCKF(lockf) LOCKF(lockf64) ON_FIRST_ARGUMENT(flock)

ON_FIRST_ARGUMENT(fsync) ON_FIRST_ARGUMENT(fdatasync) ON_FIRST_ARGUMENT(syncfs) ON_FIRST_ARGUMENT(sync_file_range)
TIMED(sync, ON(WIRE_ON_KERNEL)) TIMED(msync, ON(WIRE_ON_KERNEL))

TIMED(ioctl, DESCRIPTOR_TARGET(a)) ON_FIRST_ARGUMENT(tcdrain)
ON_FIRST_ARGUMENT(eventfd_read) ON_FIRST_ARGUMENT(eventfd_write)
ON_FIRST_ARGUMENT(mq_send) ON_FIRST_ARGUMENT(mq_timedsend) ON_FIRST_ARGUMENT(mq_receive) ON_FIRST_ARGUMENT(mq_timedreceive)
TIMED(msgsnd, ON_SYSTEM_V(WIRE_ON_SYSTEM_V_QUEUE)) TIMED(msgrcv, ON_SYSTEM_V(WIRE_ON_SYSTEM_V_QUEUE))
TIMED(semop, ON_SYSTEM_V(WIRE_ON_SYSTEM_V_SEMAPHORE)) TIMED(semtimedop, ON_SYSTEM_V(WIRE_ON_SYSTEM_V_SEMAPHORE))
