#include "record/attach/inject/halt.h"

#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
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

// A traced thread is woken even by signals that it ignores.
static bool has_own_interruption(const struct halt *halt)
{
    return halt->is_job_stop || (halt->signal && !is_ignored(halt->tid, halt->signal));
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

bool halt_notice(struct halt *halt, int status)
{
    if (!WIFSTOPPED(status)) {
        halt->stage = HALT_FREE;
        return false;
    }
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

// The kernel restarts most calls by itself. epoll_wait, sigtimedwait, semop and sockets with a timeout fail
// instead.
void halt_release(struct halt *halt)
{
    long number = halt->is_job_stop ? -1 : machine_system_call(halt->tid, &halt->machine);
    if (number >= 0 && number != SYS_close && machine_result(&halt->machine) == -EINTR &&
        machine_restart_call(&halt->machine))
        machine_set(halt->tid, &halt->machine);
    if (!begin_rest(halt))
        halt_release_as_is(halt);
}
