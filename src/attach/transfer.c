#include "attach/transfer.h"

#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/proc.h"
#include "base/text.h"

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

static bool moves_all(pid_t tid, const struct machine *machine, long number)
{
    enum { FLAGS = 3 };
    uint64_t flags = number == SYS_sendto || number == SYS_recvfrom ? machine_argument(machine, FLAGS) : 0;
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) || (number == SYS_recvfrom && !(flags & MSG_WAITALL)))
        return false;
    int fd = (int)machine_argument(machine, 0);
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

bool transfer_set_up_rest(pid_t tid, struct machine *machine)
{
    long number = machine_system_call(tid, machine);
    if (number != SYS_write && number != SYS_sendto && number != SYS_read && number != SYS_recvfrom &&
        number != SYS_getrandom)
        return false;
    int index = number != SYS_getrandom;
    uint64_t done = (uint64_t)machine_result(machine), size = machine_argument(machine, index + 1);
    return done && done < size && (number == SYS_getrandom || moves_all(tid, machine, number)) &&
           machine_repeat_call(machine, index, machine_argument(machine, index) + done, size - done);
}
