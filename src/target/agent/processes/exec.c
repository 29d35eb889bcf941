// Passes the agent (plait's preloaded library) on to the programs that this one starts, whatever environment
// it gives them. These wrappers may run in a vfork child: they use the stack only, and change no state.
#include "target/agent/processes/exec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "common/arch/arch.h"
#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "common/preload/program.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"
#include "target/agent/signals/signal_action.h"
#include "target/agent/signals/signal_mask.h"
#include "target/agent/waits/wrapper.h"

struct start {
    enum { EXECVE, RAW_EXECVE, EXECVPE, FEXECVE, EXECVEAT, SPAWN, SPAWNP } call;
    const char *path;
    char *const *arguments, *const *environment;
    int fd, flags;
    __typeof__(posix_spawn) *spawn;
    pid_t *pid;
    const posix_spawn_file_actions_t *file_actions;
    const posix_spawnattr_t *attributes;
};

static int call_libc(const struct start *start, char *const *environment)
{
    const struct libc *next = libc();
    switch (start->call) {
    case EXECVE:
        return next->execve(start->path, start->arguments, environment);
    case EXECVPE:
        return next->execvpe(start->path, start->arguments, environment);
    case FEXECVE:
        return next->fexecve(start->fd, start->arguments, environment);
    // These two avoid syscall(), whose wrapper would lead back here.
    case RAW_EXECVE:
        errno = (int)-arch_system_call(SYS_execve, (long)start->path, (long)start->arguments,
                                       (long)environment, 0, 0, 0);
        return -1;
    case EXECVEAT:
        errno = (int)-arch_system_call(SYS_execveat, start->fd, (long)start->path, (long)start->arguments,
                                       (long)environment, start->flags, 0);
        return -1;
    default:
        return start->spawn(start->pid, start->path, start->file_actions, start->attributes, start->arguments,
                            environment);
    }
}

// A path to `name` in the directory `fd`, or with an empty name to `fd` itself.
static const char *path_through(int fd, const char *name, char out[PATH_MAX])
{
    if (fd == AT_FDCWD || name[0] == '/' || fd < 0 || strlen(name) > PATH_MAX - 32)
        return name;
    char digits[12] = "", *first = digits + sizeof digits - 1;
    do
        *--first = (char)('0' + fd % 10);
    while ((fd /= 10) > 0);
    stpcpy(stpcpy(stpcpy(stpcpy(out, "/proc/self/fd/"), first), *name ? "/" : ""), name);
    return out;
}

// Not inlined, so that its buffer is off the stack again before the environment is built.
__attribute__((noinline)) static enum launch_obstacle inspect(const struct start *start)
{
    char found[PATH_MAX];
    const char *path = start->path;
    if (start->call == FEXECVE || start->call == EXECVEAT)
        path = path_through(start->fd, path, found);
    else if (start->call == EXECVPE || start->call == SPAWNP)
        path = launch_search(path, launch_variable(environ, "PATH"), found) ? found : "";
    // An "obstacle" is a reason why the agent cannot be preloaded into the program. The recorder (the plait
    // process) is told of it.
    struct wire_left_alone notice = {
        .obstacle = launch_find_obstacle(path, start->environment, agent.setting.agent_path)};
    if (notice.obstacle != LAUNCH_CLEAR && notice.obstacle != LAUNCH_MISSING) {
        memcpy(notice.path, path, MIN(strlen(path), sizeof notice.path - 1));
        channel_send(WIRE_LEFT_ALONE, &notice, sizeof notice);
    }
    return notice.obstacle;
}

static int start_program(struct start start)
{
    libc();
    if (!agent.started || !start.path)
        return call_libc(&start, start.environment);

    int target_errno = errno;
    bool spawns = start.call == SPAWN || start.call == SPAWNP;
    bool replaces_us = !spawns && agent_owns_process();
    // If the environment has plait's variable already, the program is being started by another plait, which
    // this one is profiling.
    bool wanted = (replaces_us || agent.setting.follow_children) &&
                  channel_has_live_recorder(clock_now_ns()) &&
                  !launch_variable(start.environment, LAUNCH_VARIABLE);
    enum launch_obstacle obstacle = wanted ? inspect(&start) : LAUNCH_CLEAR;
    bool inject = wanted && obstacle == LAUNCH_CLEAR;
    char *room[inject ? launch_environment_room(&agent.setting, start.environment) : 1];
    if (inject)
        launch_environment(&agent.setting, start.environment, room);

    if (replaces_us && obstacle != LAUNCH_MISSING)
        agent_report_before_leaving();
    if (!spawns)
        signal_action_before_exec();
    bool mask_changed = signal_mask_apply_program_mask(this_thread);
    errno = target_errno;
    int result = call_libc(&start, inject ? room : start.environment);
    target_errno = errno;
    if (mask_changed)
        signal_mask_undo();
    if (!spawns)
        signal_action_after_failed_exec();
    errno = target_errno;
    return result;
}

WRAPPER int execve(const char *path, char *const arguments[], char *const environment[])
{
    return start_program(
        (struct start){.call = EXECVE, .path = path, .arguments = arguments, .environment = environment});
}

WRAPPER int execv(const char *path, char *const arguments[])
{
    return execve(path, arguments, environ);
}

WRAPPER int execvpe(const char *command, char *const arguments[], char *const environment[])
{
    return start_program(
        (struct start){.call = EXECVPE, .path = command, .arguments = arguments, .environment = environment});
}

WRAPPER int execvp(const char *command, char *const arguments[])
{
    return execvpe(command, arguments, environ);
}

WRAPPER int fexecve(int fd, char *const arguments[], char *const environment[])
{
    return start_program((struct start){
        .call = FEXECVE, .path = "", .arguments = arguments, .environment = environment, .fd = fd});
}

int exec_raw(const char *path, char *const arguments[], char *const environment[])
{
    return start_program(
        (struct start){.call = RAW_EXECVE, .path = path, .arguments = arguments, .environment = environment});
}

int exec_raw_at(int fd, const char *path, char *const arguments[], char *const environment[], int flags)
{
    return start_program((struct start){.call = EXECVEAT,
                                        .path = path,
                                        .arguments = arguments,
                                        .environment = environment,
                                        .fd = fd,
                                        .flags = flags});
}

INTERCEPT(execveat)
{
    (void)f;
    return exec_raw_at((int)a, (const char *)b, (char *const *)c, (char *const *)d, (int)e);
}

// For the calls that take their arguments as a list, which ends in NULL.
static int start_listed(struct start start, const char *first, va_list rest, bool environment_follows)
{
    size_t count = 1;
    va_list counting;
    va_copy(counting, rest);
    for (const char *argument = first; argument; argument = va_arg(counting, const char *))
        count++;
    va_end(counting);
    char *arguments[count];
    for (size_t i = 0; i < count; i++)
        arguments[i] = i == 0 ? (char *)first : va_arg(rest, char *);
    start.arguments = arguments;
    start.environment = environment_follows ? va_arg(rest, char **) : environ;
    return start_program(start);
}

#define LISTED_EXEC(name, libc_call, environment_follows) \
    WRAPPER int name(const char *path, const char *first, ...) \
    { \
        va_list rest; \
        va_start(rest, first); \
        int result = start_listed((struct start){.call = (libc_call), .path = path}, first, rest, \
                                  environment_follows); \
        va_end(rest); \
        return result; \
    }

LISTED_EXEC(execl, EXECVE, false)
LISTED_EXEC(execle, EXECVE, true)
LISTED_EXEC(execlp, EXECVPE, false)

#define SPAWN_WRAPPER(name, libc_call) \
    WRAPPER int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions, \
                     const posix_spawnattr_t *attributes, char *const arguments[], \
                     char *const environment[]) \
    { \
        return start_program((struct start){libc_call, path, arguments, environment, .spawn = libc()->name, \
                                            .pid = pid, .file_actions = file_actions, \
                                            .attributes = attributes}); \
    }

SPAWN_WRAPPER(posix_spawn, SPAWN)
SPAWN_WRAPPER(posix_spawnp, SPAWNP)

#ifdef __x86_64__
// versions.c exports these, for programs that were linked against a glibc before 2.15.
__typeof__(posix_spawn) first_posix_spawn, first_posix_spawnp;
SPAWN_WRAPPER(first_posix_spawn, SPAWN)
SPAWN_WRAPPER(first_posix_spawnp, SPAWNP)
#endif
