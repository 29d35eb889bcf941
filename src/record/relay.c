#include "record/relay.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "record/descriptors.h"

// A service manager signals the processes of a unit one after the other.
#define WITNESS_PATIENCE_NS (20 * MILLISECOND)
enum { NOBODY = -1, ANSWER_TIMEOUT_MS = 2000 };

static sigset_t set_of(int signo)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    return set;
}

// `pkill plait` must not look like a signal to the group.
static void disguise(void)
{
    SCOPED(drop_vec) buffer command_line = {0};
    if (buffer_add_file(&command_line, "/proc/self/cmdline", 1 << 24) &&
        command_line.count > sizeof "witness")
        strncpy(program_invocation_name, "witness", command_line.count);
    prctl(PR_SET_NAME, "witness");
}

// Answers each signal number with who has sent it that signal.
static _Noreturn void be_witness(int fd)
{
    descriptors_close_all_but(fd);
    disguise();
    for (int signo; recv(fd, &signo, sizeof signo, 0) == sizeof signo;) {
        sigset_t set = set_of(signo);
        siginfo_t info;
        struct timespec patience = clock_timespec(WITNESS_PATIENCE_NS);
        pid_t answer[] = {signo, sigtimedwait(&set, &info, &patience) == signo ? info.si_pid : NOBODY};
        send(fd, answer, sizeof answer, MSG_NOSIGNAL);
    }
    _exit(0);
}

bool relay_open(struct relay *relay, struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // symbols/image.c handles it
    sigprocmask(SIG_BLOCK, &all, &relay->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->inherited_child_action);
    int ends[2];
    if ((relay->signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK)) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(err, "cannot watch for signals");
    relay->witness_fd = ends[0];
    SCOPED(drop_fd) int its_end = ends[1];
    if ((relay->witness = fork()) == 0)
        be_witness(its_end);
    return relay->witness > 0 || error_from_errno(err, "cannot start a process");
}

void relay_restore(const struct relay *relay)
{
    sigaction(SIGCHLD, &relay->inherited_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->inherited_mask, NULL);
}

static bool witness_got_it_too(const struct relay *relay, const struct signalfd_siginfo *info)
{
    int signo = (int)info->ssi_signo;
    pid_t answer[2] = {0};
    if (send(relay->witness_fd, &signo, sizeof signo, MSG_NOSIGNAL) == sizeof signo)
        while (answer[0] != signo &&
               poll(&(struct pollfd){relay->witness_fd, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) == 1 &&
               recv(relay->witness_fd, answer, sizeof answer, 0) == sizeof answer) {
        }
    return answer[0] == signo ? answer[1] == (pid_t)info->ssi_pid : info->ssi_code == SI_KERNEL;
}

void relay_pass_on(struct relay *relay, pid_t program)
{
    struct signalfd_siginfo info;
    while (read(relay->signal_fd, &info, sizeof info) == sizeof info) {
        int signo = (int)info.ssi_signo;
        pid_t sender = (pid_t)info.ssi_pid;
        // SIGPIPE, SIGXFSZ and SIGXCPU from the kernel are about what plait itself did.
        if (signo == SIGCHLD || sender == getpid() || (signo == SIGXCPU && info.ssi_code == SI_KERNEL))
            continue;
        bool to_group = witness_got_it_too(relay, &info);
        if (sender == program && !to_group) // a service tells its parent that it is ready
            kill(getppid(), signo);
        else if (to_group && (sender == program || getpgid(program) == getpgrp()))
            continue;
        else if (info.ssi_code == SI_QUEUE)
            sigqueue(program, signo, (union sigval){.sival_ptr = (void *)info.ssi_ptr});
        else
            kill(program, signo);
    }
}

static void take_default_action(int signo)
{
    sigset_t set = set_of(signo);
    signal(signo, SIG_DFL);
    raise(signo);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

void relay_follow_stop(int signo)
{
    // Whoever sent SIGSTOP to the program alone will send it SIGCONT alone too.
    if (signo == SIGTSTP || signo == SIGTTIN || signo == SIGTTOU)
        take_default_action(signo);
}

void relay_dismiss_witness(struct relay *relay)
{
    if (relay->witness > 0) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, 0);
    }
    relay->witness = 0;
}

bool relay_was_interrupted(struct relay *relay)
{
    bool interrupted = false;
    for (struct signalfd_siginfo info; read(relay->signal_fd, &info, sizeof info) == sizeof info;)
        interrupted |= info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM || info.ssi_signo == SIGQUIT ||
                       info.ssi_signo == SIGHUP;
    return interrupted;
}

void relay_close(struct relay *relay)
{
    relay_dismiss_witness(relay);
    drop_fd(&relay->witness_fd);
    drop_fd(&relay->signal_fd);
}

void relay_exit_like(int wait_status)
{
    fflush(NULL);
    if (WIFSIGNALED(wait_status)) {
        prctl(PR_SET_DUMPABLE, 0); // the core file that matters is the program's
        take_default_action(WTERMSIG(wait_status));
        exit(128 + WTERMSIG(wait_status));
    }
    exit(WEXITSTATUS(wait_status));
}
