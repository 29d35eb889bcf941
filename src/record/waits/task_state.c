#include "record/waits/task_state.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/proc.h"
#include "common/base/system_call.h"

// Returns how many it found.
static size_t parse_numbers(const char *text, uint64_t *numbers, size_t room)
{
    size_t count = 0;
    for (char *end; count < room && (numbers[count] = strtoull(text, &end, 0), end != text); text = end)
        count++;
    return count;
}

struct task_clock task_state_parse_clock(const char *schedstat)
{
    uint64_t fields[3];
    return parse_numbers(schedstat, fields, 3) == 3
               ? (struct task_clock){(int64_t)fields[0], (int64_t)fields[1], fields[2]}
               : (struct task_clock){0};
}

uint64_t task_state_progress(int proc_fd, pid_t tid)
{
    struct task_clock clock = task_state_parse_clock(proc_read(proc_fd, "task/%d/schedstat", tid).text);
    return clock.runs ? hash_word((uint64_t)clock.cpu_ns, clock.runs) : 0;
}

int64_t task_state_run_delay_ns(int proc_fd, pid_t tid)
{
    return task_state_parse_clock(proc_read(proc_fd, "task/%d/schedstat", tid).text).delay_ns;
}

// The kernel resumes sleeps, futex waits and polls through restart_syscall, and the arguments are still those
// of the first try.
static uint64_t resumed_call(const struct task_call *call)
{
    enum { MOST_CLOCKS = 16 };
    uint32_t operation = (uint32_t)call->arguments[1] & ~(uint32_t)FUTEX_CLOCK_REALTIME;
    return call->arguments[0] < MOST_CLOCKS ? SYS_clock_nanosleep
           : operation == FUTEX_WAIT_PRIVATE || operation == FUTEX_WAIT_BITSET_PRIVATE ||
                   call->arguments[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME)
               ? SYS_futex
               : SYS_ppoll;
}

static enum wire_object object_of_call(const struct task_call *call)
{
    switch (call->number == SYS_restart_syscall ? resumed_call(call) : call->number) {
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
    case SYS_accept:
    case SYS_accept4:
    case SYS_flock:
    case SYS_fsync:
    case SYS_fdatasync:
    case SYS_sendfile:
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_getdents64:
    case SYS_splice:
    case SYS_copy_file_range:
        return WIRE_ON_DESCRIPTOR;
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_ppoll:
        return WIRE_ON_POLL_LIST;
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
        return WIRE_ON_EPOLL;
#ifdef SYS_select
    case SYS_select:
#endif
    case SYS_pselect6: // without descriptors, it is time.sleep before 3.11
        return (int)call->arguments[0] ? WIRE_ON_SELECT_SET : WIRE_ON_NOTHING;
#ifdef SYS_pause
    case SYS_pause:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_rt_sigtimedwait:
    case SYS_rt_sigsuspend:
        return WIRE_ON_NOTHING;
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
        return WIRE_ON_PATH;
    case SYS_wait4:
    case SYS_waitid:
        return WIRE_ON_CHILD;
    default:
        return WIRE_ON_KERNEL;
    }
}

enum task_state task_state_read(int proc_fd, pid_t tid, struct task_call *out)
{
    enum { WITHOUT_CALL = 3, FIELDS = 9 };
    uint64_t fields[FIELDS];
    struct proc_text line = proc_read(proc_fd, "task/%d/syscall", tid);
    size_t count = parse_numbers(line.text, fields, FIELDS);
    if (count != FIELDS && count != WITHOUT_CALL)
        return *line.text == 'r' ? TASK_RUNNING : TASK_GONE;
    *out = (struct task_call){.number = fields[0], .sp = fields[count - 2], .pc = fields[count - 1]};
    if (count == FIELDS)
        memcpy(out->arguments, fields + 1, sizeof out->arguments);
    return out->sp ? TASK_ASLEEP : TASK_GONE;
}

static struct wire_target target_of_call(const struct task_call *call)
{
    enum wire_object object = object_of_call(call);
    uint64_t first = call->arguments[0], second = call->arguments[1];
    switch (object) {
    case WIRE_ON_FUTEX:
        return (struct wire_target){first, first, object};
    case WIRE_ON_POLL_LIST:
        return (struct wire_target){first, second, object};
    case WIRE_ON_SELECT_SET:
        return (struct wire_target){second, (uint32_t)first, object};
    case WIRE_ON_PATH:
        return (struct wire_target){second, 0, object};
    default:
        return (struct wire_target){first, 0, object};
    }
}

void task_state_describe(const struct task_call *call, struct wire_wait_slot *slot)
{
    slot->target = target_of_call(call);
    slot->registers = (struct arch_registers){.value = {[ARCH_SP] = call->sp, [ARCH_PC] = call->pc}};
}

int64_t task_state_deadline_ns(pid_t tid, const struct task_call *call)
{
    const int64_t latest_seconds = INT64_MAX / SECOND / 2;
    int operation = (int)call->arguments[1];
    uint64_t address = call->arguments[3];
    if (object_of_call(call) != WIRE_ON_FUTEX || (operation & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET ||
        !address)
        return INT64_MAX;
    struct timespec deadline;
    if (proc_read_memory(tid, address, &deadline, sizeof deadline) != sizeof deadline ||
        deadline.tv_sec < 0 || deadline.tv_sec > latest_seconds || deadline.tv_nsec < 0 ||
        deadline.tv_nsec >= SECOND)
        return INT64_MAX;
    int64_t deadline_ns = deadline.tv_sec * SECOND + deadline.tv_nsec;
    if (!(operation & FUTEX_CLOCK_REALTIME))
        return deadline_ns;
    // In this order, a delay between the readings cannot put the deadline after the wait's end.
    int64_t now_ns = clock_now_ns();
    return now_ns + (deadline_ns - clock_read_ns(CLOCK_REALTIME));
}

bool task_state_read_call(int proc_fd, pid_t tid, struct wire_wait_slot *slot)
{
    struct task_call call;
    if (task_state_read(proc_fd, tid, &call) != TASK_ASLEEP)
        return false;
    task_state_describe(&call, slot);
    return slot->target.object != WIRE_ON_KERNEL;
}
