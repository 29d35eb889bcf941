#include "record/launch/relay.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

bool relay_open(struct relay *relay, struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGBUS); // native/symbols/image.c handles it
    sigprocmask(SIG_BLOCK, &all, &relay->inherited_mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &relay->inherited_child_action);
    relay->signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (relay->signal_fd < 0)
        return error_from_errno(err, "cannot watch for signals");
    return group_monitor_start(&relay->monitor) || error_from_errno(err, "cannot start a process");
}

void relay_restore(const struct relay *relay)
{
    sigaction(SIGCHLD, &relay->inherited_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->inherited_mask, NULL);
}

void relay_pass_on(struct relay *relay, pid_t program)
{
    struct signalfd_siginfo info;
    while (read(relay->signal_fd, &info, sizeof info) == sizeof info) {
        int signo = (int)info.ssi_signo;
        pid_t sender = (pid_t)info.ssi_pid;
        // SIGPIPE, SIGXFSZ and SIGXCPU from the kernel are about what plait itself did.
        if (signo == SIGCHLD || sender == getpid() || (sender && sender == relay->monitor.pid) ||
            (signo == SIGXCPU && info.ssi_code == SI_KERNEL))
            continue;
        bool to_group = group_monitor_got_it_too(&relay->monitor, &info);
        if (sender == program && !to_group) // meant for our parent, as when a service says that it is ready
            kill(getppid(), signo);
        else if (to_group && (sender == program || getpgid(program) == getpgrp()))
            continue;
        else if (to_group && getpgid(program) == program) // without plait, its new group would be this one
            killpg(program, signo);
        else if (info.ssi_code == SI_QUEUE)
            sigqueue(program, signo, (union sigval){.sival_ptr = (void *)info.ssi_ptr});
        else
            kill(program, signo);
    }
}

static void take_default_action(int signo)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    signal(signo, SIG_DFL);
    raise(signo);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}

// Makes the program's process group the terminal's foreground group. A program that a shell started leads its
// group already, so setpgrp() changes nothing for it. Under plait that call takes it out of the foreground.
static bool hand_over_terminal(pid_t program)
{
    SCOPED(drop_fd) int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC | O_NOCTTY);
    return getpgrp() == getpid() && getpgid(program) == program && terminal >= 0 &&
           tcgetpgrp(terminal) == getpgrp() && tcsetpgrp(terminal, program) == 0 &&
           killpg(program, SIGCONT) == 0;
}

void relay_follow_stop(struct relay *relay, pid_t program, int signo)
{
    if ((signo == SIGTTIN || signo == SIGTTOU) && hand_over_terminal(program))
        return;
    relay_pass_on(relay, program); // continuing would discard the monitor's copy of a stop signal
    if (group_monitor_watch(&relay->monitor, program)) {
        take_default_action(signo);
        group_monitor_watch(&relay->monitor, 0);
    }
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
    group_monitor_stop(&relay->monitor);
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
