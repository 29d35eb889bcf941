#include "attach/halt.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/proc.h"

enum { SYSTEM_CALL_STOP = SIGTRAP | 0x80 };

bool halt_ask(struct halt *halt)
{
    if (ptrace(PTRACE_SEIZE, halt->tid, NULL, (long)PTRACE_O_TRACESYSGOOD) != 0)
        return false;
    ptrace(PTRACE_INTERRUPT, halt->tid, NULL, NULL); // if it is dying, waitpid says so
    halt->stage = HALT_ASKED;
    return true;
}

int halt_signal_of(int status)
{
    return status >> 16 || WSTOPSIG(status) == SYSTEM_CALL_STOP ? 0 : WSTOPSIG(status);
}

void halt_release_as_is(struct halt *halt)
{
    ptrace(PTRACE_DETACH, halt->tid, NULL, (long)halt->signal);
    halt->stage = HALT_FREE;
}

// Whatever comes in between, such as a signal, ends the transfer as it would have without us.
static void follow_rest(struct halt *halt, int status)
{
    bool is_call = WSTOPSIG(status) == SYSTEM_CALL_STOP;
    struct machine now;
    if (is_call && halt->stage == HALT_ENTERING_REST) {
        halt->stage = HALT_IN_REST;
        ptrace(PTRACE_SYSCALL, halt->tid, NULL, NULL);
        return;
    }
    if (is_call && machine_get(halt->tid, &now) && machine_result(&now) > 0)
        machine_set_result(&halt->machine, machine_result(&halt->machine) + machine_result(&now));
    machine_set(halt->tid, &halt->machine);
    halt_release_as_is(halt);
}

bool halt_notice(struct halt *halt, int status)
{
    if (!WIFSTOPPED(status)) {
        halt->stage = HALT_FREE;
        return false;
    }
    halt->stops++;
    halt->signal = halt_signal_of(status);
    halt->is_job_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    if (halt->stage >= HALT_ENTERING_REST)
        follow_rest(halt, status);
    else if (machine_get(halt->tid, &halt->machine))
        halt->stage = HALT_HELD;
    else
        halt_release_as_is(halt);
    return halt->stage == HALT_HELD;
}

// 0 for one that does not block.
static mode_t type_if_blocking(pid_t tid, int fd, dev_t *device)
{
    SCOPED(drop_fd) int proc_fd = proc_open(tid);
    SCOPED(drop_memory) char *link = alloc_printf("fd/%d", fd);
    struct stat status;
    if (fstatat(proc_fd, link, &status, 0) != 0 ||
        strtoul(proc_status_field(proc_read(proc_fd, "fdinfo/%d", fd).text, "flags"), NULL, 8) & O_NONBLOCK)
        return 0;
    *device = status.st_rdev;
    return status.st_mode & S_IFMT;
}

// Whether this call moves all of its bytes unless a signal comes.
static bool is_whole_transfer(const struct halt *halt, long number)
{
    enum { MEMORY_DEVICES = 1, FLAGS = 3 }; // /dev/zero and /dev/urandom are of the first
    if (number == SYS_getrandom)
        return true;
    uint64_t flags =
        number == SYS_sendto || number == SYS_recvfrom ? machine_argument(&halt->machine, FLAGS) : 0;
    if (flags & (MSG_DONTWAIT | MSG_PEEK | MSG_OOB) || (number == SYS_recvfrom && !(flags & MSG_WAITALL)))
        return false;
    dev_t device = 0;
    mode_t type = type_if_blocking(halt->tid, (int)machine_argument(&halt->machine, 0), &device);
    return number == SYS_read ? type == S_IFCHR && major(device) == MEMORY_DEVICES
                              : type == S_IFIFO || type == S_IFSOCK || type == S_IFCHR;
}

static bool begin_rest(struct halt *halt, long number)
{
    if (number != SYS_write && number != SYS_sendto && number != SYS_read && number != SYS_recvfrom &&
        number != SYS_getrandom)
        return false;
    int index = number != SYS_getrandom;
    uint64_t done = (uint64_t)machine_result(&halt->machine),
             size = machine_argument(&halt->machine, index + 1);
    struct machine rest = halt->machine;
    if (!done || done >= size ||
        !machine_repeat_call(&rest, index, machine_argument(&rest, index) + done, size - done) ||
        !is_whole_transfer(halt, number) || !machine_set(halt->tid, &rest))
        return false;
    halt->stage = HALT_ENTERING_REST;
    ptrace(PTRACE_SYSCALL, halt->tid, NULL, NULL);
    return true;
}

// The kernel restarts most calls by itself. epoll_wait, sigtimedwait, semop and sockets with a timeout fail
// instead.
void halt_release(struct halt *halt)
{
    long number = halt->is_job_stop ? -1 : machine_system_call(halt->tid, &halt->machine);
    if (number >= 0 && number != SYS_close && machine_result(&halt->machine) == -EINTR &&
        machine_restart_call(&halt->machine))
        machine_set(halt->tid, &halt->machine);
    if (!begin_rest(halt, number))
        halt_release_as_is(halt);
}
