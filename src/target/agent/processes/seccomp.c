#include "target/agent/processes/seccomp.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "common/base/numbers.h"
#include "common/preload/program.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/safe_read.h"
#include "target/agent/signals/alternate_stack.h"
#include "target/agent/signals/signal_action.h"
#include "target/agent/signals/signal_mask.h"
#include "target/agent/waits/wrapper.h"

// What the agent calls, itself or through libc, in this process and as it starts in a child.
static const int our_calls[] = {SYS_clock_getres,
                                SYS_clock_gettime,
                                SYS_close,
                                SYS_connect,
                                SYS_fcntl,
                                SYS_fgetxattr,
                                SYS_fstat,
                                SYS_ftruncate,
                                SYS_get_robust_list,
                                SYS_getcwd,
                                SYS_getegid,
                                SYS_geteuid,
                                SYS_getgid,
                                SYS_getpeername,
                                SYS_getpgid,
                                SYS_getpid,
                                SYS_getppid,
                                SYS_getrusage,
                                SYS_getsockname,
                                SYS_getsockopt,
                                SYS_gettid,
                                SYS_getuid,
                                SYS_ioctl,
                                SYS_kill,
                                SYS_madvise,
                                SYS_memfd_create,
                                SYS_mincore,
                                SYS_mmap,
                                SYS_mprotect,
                                SYS_munmap,
                                SYS_nanosleep,
                                SYS_newfstatat,
                                SYS_openat,
                                SYS_prctl,
                                SYS_pread64,
                                SYS_prlimit64,
                                SYS_process_vm_readv,
                                SYS_read,
                                SYS_readlinkat,
                                SYS_rt_sigaction,
                                SYS_rt_sigprocmask,
                                SYS_rt_sigqueueinfo,
                                SYS_rt_sigreturn,
                                SYS_rt_tgsigqueueinfo,
                                SYS_sendmsg,
                                SYS_sigaltstack,
                                SYS_socket,
                                SYS_statx,
                                SYS_timer_create,
                                SYS_timer_delete,
                                SYS_timer_settime};

static bool read_exactly(uint64_t address, void *out, size_t size)
{
    return safe_read_prefix(address, out, size) == size;
}

static bool is_fatal(uint32_t verdict)
{
    uint32_t action = verdict & SECCOMP_RET_ACTION_FULL;
    return action == SECCOMP_RET_KILL_PROCESS || action == SECCOMP_RET_KILL_THREAD ||
           action == SECCOMP_RET_TRAP;
}

// Runs the filter as the kernel would. It knows the instructions that libseccomp writes, and assumes that any
// other may kill.
static bool may_kill_for(const struct sock_fprog *filter, const struct seccomp_data *call)
{
    uint32_t value = 0;
    for (uint64_t at = 0; at < filter->len; at++) {
        struct sock_filter step;
        if (!read_exactly((uint64_t)(filter->filter + at), &step, sizeof step))
            return false; // the kernel is going to refuse it, as in all cases below that break the rules
        switch (step.code) {
        case BPF_RET | BPF_K:
            return is_fatal(step.k);
        case BPF_LD | BPF_W | BPF_ABS:
            if (step.k > sizeof *call - sizeof value)
                return false;
            memcpy(&value, (const char *)call + step.k, sizeof value);
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step.k;
            break;
        case BPF_JMP | BPF_JA:
            at += step.k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= step.k ? step.jt : step.jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & step.k ? step.jt : step.jf;
            break;
        default:
            return true;
        }
    }
    return false;
}

// Tries the filter on each of the agent's calls, with zeros as the arguments. A filter that restricts a
// call's arguments is unlikely to allow zeros, so it is taken to forbid the call.
static bool may_kill_us(uint64_t filter_address)
{
    struct sock_fprog filter;
    if (!read_exactly(filter_address, &filter, sizeof filter))
        return false; // that is how libseccomp asks what the kernel can do
    for (size_t i = 0; i < COUNT_OF(our_calls); i++) {
        struct seccomp_data call = {.nr = our_calls[i],
                                    .arch = ARCH_ELF_MACHINE | __AUDIT_ARCH_64BIT | __AUDIT_ARCH_LE,
                                    .args = {our_calls[i] == SYS_socket ? AF_UNIX : 0}};
        if (may_kill_for(&filter, &call))
            return true;
    }
    return false;
}

static void leave_process(void)
{
    struct wire_left_alone notice = {.obstacle = LAUNCH_FILTERED};
    channel_send(WIRE_LEFT_ALONE, &notice, sizeof notice);
    agent_report_before_leaving();
    thread_detach_all();
    struct agent_thread *self = this_thread;
    signal_mask_apply_program_mask(self);
    this_thread = NULL;
    if (self)
        alternate_stack_end(self);
    signal_action_remove();
    if (channel_is_open())
        channel_shared()->off = true;
    agent.started = false;
}

void seccomp_before_call(uint32_t operation, uint32_t flags, uint64_t program_address)
{
    if (agent.is_injected_mid_run || !agent_owns_process())
        return;
    int target_errno = errno;
    bool is_strict = operation == SECCOMP_SET_MODE_STRICT && !flags && !program_address;
    if (is_strict || (operation == SECCOMP_SET_MODE_FILTER && may_kill_us(program_address)))
        leave_process();
    errno = target_errno;
}

NEXT_CALL(prctl, NULL);

WRAPPER long wrapped_prctl(SIX_PARAMETERS) __asm__("prctl");
WRAPPER long wrapped_prctl(SIX_PARAMETERS)
{
    if ((int)a == PR_SET_SECCOMP && b == SECCOMP_MODE_STRICT)
        seccomp_before_call(SECCOMP_SET_MODE_STRICT, 0, 0);
    if ((int)a == PR_SET_SECCOMP && b == SECCOMP_MODE_FILTER)
        seccomp_before_call(SECCOMP_SET_MODE_FILTER, 0, (uint64_t)c);
    // An allocator may name its mappings before the agent has started, when a look-up would call the
    // allocator.
    libc_function *next = atomic_load_explicit(&next_prctl.function, memory_order_relaxed);
    return next ? next(SIX_ARGUMENTS) : syscall(SYS_prctl, SIX_ARGUMENTS);
}
