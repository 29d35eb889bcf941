#include "record/launch/child.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "record/launch/recorder.h"

// The environment that preloads the agent. If plait is itself being profiled, its own agent leaves this
// unchanged.
static char **environment_for_this_process(const struct launch_setting *common)
{
    struct launch_setting *setting = alloc_copy(common, sizeof *common);
    setting->program_pid = (uint64_t)getpid();
    launch_setting_compose(setting, common->agent_path);
    char **environment = alloc_zeroed(launch_environment_room(setting, environ), sizeof *environment);
    launch_environment(setting, environ, environment);
    return environment;
}

bool child_start(char **command, const struct launch_setting *setting, const struct relay *relay,
                 struct child *out, int *failure_status, struct error *err)
{
    bool found = launch_search(command[0], getenv("PATH"), out->path);
    out->obstacle = found ? launch_find_obstacle(out->path, environ, setting->agent_path) : LAUNCH_MISSING;

    // The pipe closes at a successful exec. After a failed one, the child writes its errno there.
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno(err, "cannot make a pipe");
    SCOPED(drop_fd) int from_child = ends[0];
    out->pid = fork();
    if (out->pid == 0) {
        relay_restore(relay);
        execvpe(command[0], command,
                out->obstacle == LAUNCH_CLEAR ? environment_for_this_process(setting) : environ);
        int failure = errno;
        _exit(write(ends[1], &failure, sizeof failure) == sizeof failure ? RECORD_CANNOT_RUN : RECORD_FAILED);
    }
    int failure = errno;
    close(ends[1]);
    if (out->pid < 0)
        return error_set(err, "cannot start a process: %s", strerror(failure));
    if (read(from_child, &failure, sizeof failure) != sizeof failure)
        return true;

    waitpid(out->pid, NULL, 0);
    *failure_status = failure == ENOENT && !found ? RECORD_NOT_FOUND : RECORD_CANNOT_RUN;
    if (failure == ENOENT && found)
        return error_set(err, "cannot run %s: its interpreter was not found", command[0]);
    if (failure == ENOENT && !strchr(command[0], '/'))
        return error_set(err, "%s: command not found", command[0]);
    return error_set(err, "cannot run %s: %s", command[0], strerror(failure));
}
