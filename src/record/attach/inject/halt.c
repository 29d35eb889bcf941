#include "record/attach/inject/halt.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/wire/sample_signal.h"
#include "record/attach/inject/transfer.h"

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

static bool is_ignored(pid_t tid, int signo)
{
    SCOPED(drop_fd) int proc_fd = proc_open(tid);
    SCOPED(drop_vec) buffer status = {0};
    proc_read_whole(proc_fd, "status", &status);
    bool by_default = signo == SIGCHLD || signo == SIGURG || signo == SIGWINCH || signo == SIGCONT;
    uint64_t ignored = strtoull(proc_status_field(status.at, "SigIgn"), NULL, 16),
             caught = strtoull(proc_status_field(status.at, "SigCgt"), NULL, 16);
    return (ignored | (by_default ? ~caught : 0)) >> (signo - 1) & 1;
}

// The process may have the agent already, from this recording or an earlier one.
static bool is_about_to_be_sampled(const struct halt *halt)
{
    siginfo_t info;
    return halt->signal && ptrace(PTRACE_GETSIGINFO, halt->tid, NULL, &info) == 0 && is_sample_signal(&info);
}

// A traced thread is woken even by signals that it ignores.
static bool has_own_interruption(const struct halt *halt)
{
    return halt->is_job_stop ||
           (halt->signal && !is_about_to_be_sampled(halt) && !is_ignored(halt->tid, halt->signal));
}

static bool begin_rest(struct halt *halt)
{
    struct machine rest = halt->machine;
    if (!transfer_set_up_rest(halt->tid, &rest) || has_own_interruption(halt) ||
        !machine_set(halt->tid, &rest))
        return false;
    halt->stage = HALT_ENTERING_REST;
    ptrace(PTRACE_SYSCALL, halt->tid, NULL, NULL);
    return true;
}

// A signal that the program heeds ends the transfer, as it would have without us.
static void follow_rest(struct halt *halt, int status)
{
    bool is_call = WSTOPSIG(status) == SYSTEM_CALL_STOP;
    struct machine now;
    if (halt->stage == HALT_ENTERING_REST && (is_call || !has_own_interruption(halt))) {
        halt->stage = is_call ? HALT_IN_REST : HALT_ENTERING_REST;
        ptrace(PTRACE_SYSCALL, halt->tid, NULL, NULL);
        return;
    }
    if (is_call && machine_get(halt->tid, &now)) {
        long more = machine_result(&now);
        machine_set_result(&halt->machine, machine_result(&halt->machine) + MAX(more, 0));
        if ((more > 0 || machine_was_interrupted(halt->tid, &now)) && begin_rest(halt))
            return;
    }
    machine_set(halt->tid, &halt->machine);
    halt_release_as_is(halt);
}

// The kernel restarts most calls by itself. epoll_wait, sigtimedwait, semop and sockets with a timeout fail
// instead.
static void arrange_restart(struct halt *halt)
{
    long number = halt->is_job_stop ? -1 : machine_system_call(halt->tid, &halt->machine);
    if (number >= 0 && number != SYS_close && machine_result(&halt->machine) == -EINTR &&
        machine_restart_call(&halt->machine))
        machine_set(halt->tid, &halt->machine);
}

static bool is_sample_pending(pid_t tid)
{
    siginfo_t pending[16];
    struct __ptrace_peeksiginfo_args part = {.nr = COUNT_OF(pending)};
    long count = ptrace(PTRACE_PEEKSIGINFO, tid, &part, pending);
    for (long i = 0; i < count; i++)
        if (is_sample_signal(&pending[i]))
            return true;
    return false;
}

// An agent's timer fires only when its thread is about to leave the kernel, which a stop makes it do in the
// middle of a call. If the handler ran then, the call would fail with EINTR instead of being restarted.
static bool begin_dropping_sample(struct halt *halt)
{
    bool will_restart =
        machine_was_interrupted(halt->tid, &halt->machine) && machine_result(&halt->machine) != -EINTR;
    if (!will_restart || has_own_interruption(halt))
        return false;
    halt->signal = 0; // it is the agent's, or is ignored
    if (!is_sample_pending(halt->tid))
        return false;
    halt->stage = HALT_DROPPING_SAMPLE;
    ptrace(PTRACE_SYSCALL, halt->tid, NULL, NULL);
    return true;
}

// The signal may be blocked, or have gone with its timer. Then the thread enters its call, and to let go of
// it there would interrupt that call.
static void stop_again(struct halt *halt)
{
    halt->stage = HALT_STOPPING_AGAIN;
    ptrace(PTRACE_INTERRUPT, halt->tid, NULL, NULL);
    ptrace(PTRACE_CONT, halt->tid, NULL, NULL);
}

bool halt_notice(struct halt *halt, int status)
{
    if (!WIFSTOPPED(status)) {
        halt->stage = HALT_FREE;
        return false;
    }
    halt->signal = halt_signal_of(status);
    halt->is_job_stop = status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(status) != SIGTRAP;
    if (halt->stage == HALT_ENTERING_REST || halt->stage == HALT_IN_REST)
        follow_rest(halt, status);
    else if (halt->stage == HALT_DROPPING_SAMPLE && WSTOPSIG(status) == SYSTEM_CALL_STOP)
        stop_again(halt);
    else if (!machine_get(halt->tid, &halt->machine))
        halt_release_as_is(halt);
    else if (halt->stage == HALT_ASKED)
        halt->stage = HALT_HELD;
    else
        halt_release(halt);
    return halt->stage == HALT_HELD;
}

void halt_release(struct halt *halt)
{
    arrange_restart(halt);
    if (halt->stage != HALT_STOPPING_AGAIN && begin_dropping_sample(halt))
        return;
    if (!begin_rest(halt))
        halt_release_as_is(halt);
}
