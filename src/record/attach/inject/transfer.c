#include "record/attach/inject/transfer.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/base/text.h"

enum { LARGEST_TRANSFER = 0x7ffff000 }; // the most bytes that the kernel moves in one call

// On any other socket a short result is one whole message. Before Linux 5.15 all local ones are "UNIX".
static bool is_stream(const char *path)
{
    char protocol[32] = "";
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (text_starts_with(protocol, "TCP") || text_starts_with(protocol, "MPTCP") ||
            strcmp(protocol, "UNIX-STREAM") == 0);
}

static bool is_endless(dev_t device)
{
    enum { ZERO = 5, RANDOM = 8, URANDOM = 9 };
    return major(device) == MEM_MAJOR &&
           (minor(device) == ZERO || minor(device) == RANDOM || minor(device) == URANDOM);
}

static bool is_terminal(dev_t device)
{
    return major(device) == TTY_MAJOR || major(device) == TTYAUX_MAJOR ||
           major(device) - UNIX98_PTY_SLAVE_MAJOR < UNIX98_PTY_MAJOR_COUNT;
}

static bool moves_all(pid_t tid, long number, int fd, uint64_t flags)
{
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) || (number == SYS_recvfrom && !(flags & MSG_WAITALL)))
        return false;
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/fd/%d", tid, fd);
    struct proc_text about = proc_read(AT_FDCWD, "/proc/%d/fdinfo/%d", tid, fd);
    struct stat file;
    if (stat(path, &file) != 0 || strtoul(proc_status_field(about.text, "flags"), NULL, 8) & O_NONBLOCK)
        return false;
    if (number == SYS_recvfrom)
        return is_stream(path);
    if (number == SYS_read)
        return S_ISCHR(file.st_mode) && is_endless(file.st_rdev);
    return S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode) ||
           (S_ISCHR(file.st_mode) && is_terminal(file.st_rdev));
}

// The first piece of a vector that `done` bytes have not covered, or what is left of it. It is empty if there
// is none.
static struct iovec rest_of_vector(pid_t tid, uint64_t address, uint64_t count, uint64_t done)
{
    struct iovec pieces[IOV_MAX];
    count = proc_read_memory(tid, address, pieces, MIN(count, IOV_MAX) * sizeof *pieces) / sizeof *pieces;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        if (done < piece->iov_len)
            return (struct iovec){(char *)piece->iov_base + done, piece->iov_len - done};
        done -= piece->iov_len;
    }
    return (struct iovec){0};
}

// The rest of a vector is moved by the plain call, piece after piece, so nothing is written to the process.
// Descriptors that a message passes have gone with its first bytes.
bool transfer_set_up_rest(pid_t tid, struct machine *machine)
{
    long number = machine_system_call(tid, machine), result = machine_result(machine);
    uint64_t was[6], done = (uint64_t)result, flags = 0;
    for (int i = 0; i < (int)COUNT_OF(was); i++)
        was[i] = machine_argument(machine, i);
    if (result <= 0 || result >= LARGEST_TRANSFER)
        return false;

    struct iovec rest = {(void *)(was[1] + done), was[2] - MIN(done, was[2])};
    struct msghdr message = {0};
    switch (number) {
    case SYS_getrandom:
        return done < was[1] &&
               machine_begin_call(machine, number, (uint64_t[6]){was[0] + done, was[1] - done, was[2]});
    case SYS_read:
    case SYS_write:
        break;
    case SYS_sendto:
    case SYS_recvfrom:
        flags = was[3];
        break;
    case SYS_readv:
    case SYS_writev:
        rest = rest_of_vector(tid, was[1], was[2], done);
        number = number == SYS_readv ? SYS_read : SYS_write;
        break;
    case SYS_sendmsg:
    case SYS_recvmsg:
        proc_read_memory(tid, was[1], &message, sizeof message);
        // A message that brings descriptors ends early by itself.
        if (number == SYS_recvmsg && message.msg_controllen)
            return false;
        rest = rest_of_vector(tid, (uint64_t)message.msg_iov, message.msg_iovlen, done);
        flags = was[2];
        number = number == SYS_sendmsg ? SYS_sendto : SYS_recvfrom;
        break;
    default:
        return false;
    }
    return rest.iov_len && moves_all(tid, number, (int)was[0], flags) &&
           machine_begin_call(machine, number,
                              (uint64_t[6]){was[0], (uint64_t)rest.iov_base, rest.iov_len, flags});
}
