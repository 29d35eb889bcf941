#include "record/attach/permission.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <pwd.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "common/base/proc.h"
#include "record/attach/processes.h"

#define DOCKER_REMEDY "start the container with `--cap-add SYS_PTRACE`"
enum { TRACER_LOOKS = 5, LOOK_PAUSE_US = 3000 };

static long status_number(const buffer *status, const char *name, int base)
{
    return (long)strtoull(proc_status_field(status->at, name), NULL, base);
}

bool permission_is_wide(void)
{
    SCOPED(drop_vec) buffer status = {0};
    proc_read_whole(AT_FDCWD, "/proc/self/status", &status);
    return status_number(&status, "CapEff", 16) >> CAP_SYS_PTRACE & 1;
}

// Root lacks the capability only in a container.
static const char *how_to_get_capability(void)
{
    return geteuid() == 0 ? DOCKER_REMEDY : "run plait with sudo";
}

// No process has this id, so any error but ESRCH comes from a seccomp filter.
static bool is_filtered(void)
{
    return (ptrace(PTRACE_SEIZE, INT32_MAX, NULL, NULL) != 0 && errno != ESRCH) ||
           (!proc_read_memory(INT32_MAX, 4096, &(char){0}, 1) && errno != ESRCH);
}

static bool explain_filter(struct error *err)
{
    return error_set(err,
                     "a seccomp filter forbids ptrace or process_vm_readv here; in Docker, " DOCKER_REMEDY);
}

static bool explain_policy(struct error *err)
{
    long scope = strtol(proc_read(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope").text, NULL, 10);
    if (scope >= 3)
        return error_set(err,
                         "kernel.yama.ptrace_scope is 3, which forbids it until the next boot; start the "
                         "program with `plait record COMMAND` instead");
    if (scope > 0 && !permission_is_wide())
        return error_set(err,
                         "kernel.yama.ptrace_scope is %ld; %s, or allow it with `sudo sysctl "
                         "kernel.yama.ptrace_scope=0`",
                         scope, how_to_get_capability());
    if (!permission_is_wide())
        return error_set(err, "it has more privileges than plait, or a security module protects it; %s",
                         how_to_get_capability());
    return error_set(err, "a security module such as SELinux or AppArmor denies it; `dmesg` names the rule");
}

static bool explain_refusal(int proc_fd, const buffer *status, struct error *err)
{
    uid_t user = (uid_t)status_number(status, "Uid", 10);
    const struct passwd *entry = getpwuid(user);
    if (user != geteuid() && !permission_is_wide())
        return entry ? error_set(err, "it belongs to %s; %s, or run plait as that user", entry->pw_name,
                                 how_to_get_capability())
                     : error_set(err, "it belongs to user %u; %s, or run plait as that user", user,
                                 how_to_get_capability());
    struct stat owner;
    if (!permission_is_wide() && fstatat(proc_fd, "mem", &owner, 0) == 0 && owner.st_uid != user)
        return error_set(err, "it has changed its user, or has made itself undumpable; %s",
                         how_to_get_capability());
    return explain_policy(err);
}

// Opening a process's memory takes the same permission as tracing it.
static bool may_trace(int proc_fd)
{
    SCOPED(drop_fd) int fd = openat(proc_fd, "mem", O_RDONLY | O_CLOEXEC);
    return fd >= 0 || errno == ESRCH; // ESRCH if its first thread has ended
}

static bool check_tracer(int proc_fd, buffer *status, struct error *err)
{
    // Another plait's --inject traces it for moments only.
    for (int looks = 1; status_number(status, "TracerPid", 10) && looks < TRACER_LOOKS; looks++) {
        usleep(LOOK_PAUSE_US);
        proc_read_whole(proc_fd, "status", status);
    }
    pid_t tracer = (pid_t)status_number(status, "TracerPid", 10);
    SCOPED(listed_process_fini) struct listed_process listed = {0};
    return !tracer || error_set(err, "%s (pid %d) is already tracing it; detach that first",
                                processes_read(tracer, &listed) ? listed.name : "a debugger", tracer);
}

static bool check(pid_t *pid, struct error *err)
{
    SCOPED(drop_vec) buffer status = {0};
    SCOPED(drop_fd) int given_fd = proc_open(*pid);
    if (!proc_read_whole(given_fd, "status", &status) || !status.count)
        return kill(*pid, 0) == 0 || errno == EPERM
                   ? error_set(err, "/proc hides it; %s", how_to_get_capability())
                   : error_set(err,
                               "there is no such process; `pgrep -af python` lists the pids of Python's");
    *pid = (pid_t)status_number(&status, "Tgid", 10);
    SCOPED(drop_fd) int proc_fd = proc_open(*pid);
    SCOPED(listed_process_fini) struct listed_process listed = {0};
    if (proc_is_zombie(proc_fd))
        return error_set(err, "it has already ended");
    if (*pid == getpid() || !processes_read(*pid, &listed))
        return error_set(err, "it is %s", *pid == getpid() ? "plait itself" : "a thread of the kernel");
    if (is_filtered())
        return explain_filter(err);
    return may_trace(proc_fd) ? check_tracer(proc_fd, &status, err) : explain_refusal(proc_fd, &status, err);
}

bool permission_check(pid_t *pid, struct error *err)
{
    return check(pid, err) || error_prefix(err, "cannot attach to %d", *pid);
}

// Yama lets a process trace its descendants, so here it is the child that tries.
bool permission_check_machine(struct error *err)
{
    if (is_filtered())
        return explain_filter(err);
    SCOPED(drop_fd) int proc_fd = proc_open(getpid());
    pid_t child = fork();
    if (child == 0)
        _exit(may_trace(proc_fd) ? EXIT_SUCCESS : EXIT_FAILURE);
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return error_from_errno(err, "cannot start a process");
    return status == 0 || explain_policy(err);
}
