#include "record/launch/group_monitor.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "record/session/descriptors.h"

// How long to wait for our copy of a signal. A service manager signals the processes of a unit one after the
// other.
#define SIGNAL_TIMEOUT_NS (20 * MILLISECOND)
// How long a signal is remembered. Two in quick succession may have merged into one here, but not in plait.
#define REMEMBER_NS (50 * MILLISECOND)
enum { NOBODY = -1, ANSWER_TIMEOUT_MS = 2000, WATCH_PERIOD_MS = 20 };

// A message between plait and the monitor. With `signo`, it asks who sent that signal, and the answer has the
// sender's pid. With `signo` 0, `pid` is the program to watch.
struct message {
    int signo;
    pid_t pid;
};

// Changes this process's name. Otherwise `pkill plait` would reach it too, and look like a signal to the
// group.
static void change_process_name(void)
{
    SCOPED(drop_vec) buffer command_line = {0};
    if (buffer_add_file(&command_line, "/proc/self/cmdline", 1 << 24) &&
        command_line.count > sizeof "witness")
        strncpy(program_invocation_name, "witness", command_line.count);
    prctl(PR_SET_NAME, "witness");
}

static pid_t sender_of(int signo)
{
    static struct {
        pid_t sender;
        int64_t time_ns;
    } last[NSIG];
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    siginfo_t info;
    struct timespec timeout = clock_timespec(SIGNAL_TIMEOUT_NS);
    int64_t asked_ns = clock_now_ns();
    if (sigtimedwait(&set, &info, &timeout) == signo) {
        last[signo].sender = info.si_pid;
        last[signo].time_ns = clock_now_ns();
    }
    return asked_ns - last[signo].time_ns < REMEMBER_NS ? last[signo].sender : NOBODY;
}

static bool is_stopped(pid_t pid)
{
    SCOPED(drop_memory) char *path = alloc_printf("/proc/%d/status", pid);
    SCOPED(drop_vec) buffer status = {0};
    return buffer_add_file(&status, path, 1 << 20) && strcasestr(buffer_text(&status), "\nState:\tT");
}

static _Noreturn void serve(int fd, pid_t plait)
{
    descriptors_close_all_but(fd);
    change_process_name();
    for (struct message message; recv(fd, &message, sizeof message, 0) == sizeof message;) {
        if (message.signo) {
            message.pid = sender_of(message.signo);
            send(fd, &message, sizeof message, MSG_NOSIGNAL);
            continue;
        }
        while (message.pid && poll(&(struct pollfd){fd, POLLIN, 0}, 1, WATCH_PERIOD_MS) == 0)
            if (!is_stopped(message.pid))
                kill(plait, SIGCONT);
    }
    _exit(0);
}

bool group_monitor_start(struct group_monitor *monitor)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return false;
    SCOPED(drop_fd) int monitor_end = ends[1];
    pid_t plait = getpid();
    pid_t pid = fork();
    if (pid == 0)
        serve(monitor_end, plait);
    *monitor = (struct group_monitor){pid > 0 ? pid : 0, ends[0]};
    return pid > 0;
}

static bool ask(const struct group_monitor *monitor, struct message question)
{
    return monitor->pid && send(monitor->fd, &question, sizeof question, MSG_NOSIGNAL) == sizeof question;
}

bool group_monitor_got_it_too(const struct group_monitor *monitor, const struct signalfd_siginfo *info)
{
    int signo = (int)info->ssi_signo;
    struct message answer = {0};
    bool is_listening = ask(monitor, (struct message){.signo = signo});
    while (is_listening && answer.signo != signo)
        is_listening = poll(&(struct pollfd){monitor->fd, POLLIN, 0}, 1, ANSWER_TIMEOUT_MS) == 1 &&
                       recv(monitor->fd, &answer, sizeof answer, 0) == sizeof answer;
    // Without an answer, a signal from the kernel is taken to be the terminal's, which goes to the whole
    // group.
    return answer.signo == signo ? answer.pid == (pid_t)info->ssi_pid : info->ssi_code == SI_KERNEL;
}

bool group_monitor_watch(const struct group_monitor *monitor, pid_t program)
{
    return ask(monitor, (struct message){.pid = program});
}

void group_monitor_stop(struct group_monitor *monitor)
{
    if (monitor->pid) {
        kill(monitor->pid, SIGKILL);
        waitpid(monitor->pid, NULL, 0);
    }
    drop_fd(&monitor->fd);
    *monitor = (struct group_monitor){0, -1};
}
