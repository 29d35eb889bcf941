#include "waits/task_state.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/hash.h"
#include "base/numbers.h"

// Returns how many it found.
static size_t read_numbers(int proc_fd, pid_t tid, const char *file, uint64_t *numbers, size_t room)
{
    char text[256], *end;
    snprintf(text, sizeof text, "task/%d/%s", tid, file);
    SCOPED(drop_fd) int fd = openat(proc_fd, text, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd >= 0 ? read(fd, text, sizeof text - 1) : 0;
    text[MAX(size, 0)] = '\0';
    size_t count = 0;
    for (char *at = text; count < room && (numbers[count] = strtoull(at, &end, 0), end != at); at = end)
        count++;
    return count;
}

enum { CPU_TIME, RUN_DELAY, RUNS, SCHEDSTAT_FIELDS };

uint64_t task_state_progress(int proc_fd, pid_t tid)
{
    uint64_t fields[SCHEDSTAT_FIELDS];
    return read_numbers(proc_fd, tid, "schedstat", fields, SCHEDSTAT_FIELDS) == SCHEDSTAT_FIELDS &&
                   fields[RUNS]
               ? hash_word(fields[CPU_TIME], fields[RUNS])
               : 0;
}

int64_t task_state_run_delay_ns(int proc_fd, pid_t tid)
{
    uint64_t fields[SCHEDSTAT_FIELDS];
    return read_numbers(proc_fd, tid, "schedstat", fields, SCHEDSTAT_FIELDS) == SCHEDSTAT_FIELDS
               ? (int64_t)fields[RUN_DELAY]
               : 0;
}

static enum wire_object object_of_call(uint64_t number)
{
    switch (number) {
    case SYS_futex:
        return WIRE_ON_FUTEX;
    case SYS_read:
    case SYS_readv:
    case SYS_pread64:
    case SYS_write:
    case SYS_writev:
    case SYS_pwrite64:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_connect:
    case SYS_accept4:
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_getdents64:
    case SYS_splice:
    case SYS_copy_file_range:
        return WIRE_ON_DESCRIPTOR;
#ifdef SYS_poll
    case SYS_poll:
    case SYS_epoll_wait:
#endif
    case SYS_ppoll:
    case SYS_epoll_pwait:
    case SYS_pselect6:
        return WIRE_ON_DESCRIPTORS;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
        return WIRE_ON_PATH;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
        return WIRE_ON_NOTHING;
    case SYS_wait4:
    case SYS_waitid:
        return WIRE_ON_CHILD;
    default:
        return WIRE_OBJECT_COUNT;
    }
}

bool task_state_read_call(int proc_fd, struct wire_wait_slot *slot)
{
    enum { NUMBER, FIRST_ARGUMENT, SECOND_ARGUMENT, SP = 7, PC, FIELDS };
    uint64_t fields[FIELDS];
    if (read_numbers(proc_fd, slot->tid, "syscall", fields, FIELDS) != FIELDS)
        return false;
    enum wire_object object = object_of_call(fields[NUMBER]);
    slot->target =
        (struct wire_target){.address = fields[object == WIRE_ON_PATH ? SECOND_ARGUMENT : FIRST_ARGUMENT],
                             .identity = object == WIRE_ON_FUTEX ? fields[FIRST_ARGUMENT] : 0,
                             .object = object};
    slot->registers = (struct arch_registers){.value = {[ARCH_SP] = fields[SP], [ARCH_PC] = fields[PC]}};
    return object != WIRE_OBJECT_COUNT;
}
