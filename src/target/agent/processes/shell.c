// Passes the agent (plait's library in the profiled program) on through system() and popen(). Those spawn
// from inside libc with `environ`, which other threads may be reading, so our variables go into the command
// instead: the shell sets them and then execs a second shell, which runs the program's command unchanged.
#include <errno.h>
#include <paths.h>
#include <sys/mman.h>

#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/preload/program.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/pages.h"
#include "target/agent/signals/signal_mask.h"
#include "target/agent/waits/wait_timer.h"

enum { LONGEST_ARGUMENT = 128 << 10 }; // the kernel's MAX_ARG_STRLEN

struct shell_call {
    const char *command;
    char *mapped; // or NULL
    size_t mapped_size;
    bool mask_changed;
};

static char *add_quoted(char *out, const char *text)
{
    *out++ = '\'';
    for (; *text; text++) {
        if (*text == '\'')
            out = stpcpy(out, "'\\'");
        *out++ = *text;
    }
    return stpcpy(out, "'");
}

static bool wants_the_agent(void)
{
    return agent.setting.follow_children && channel_has_live_recorder(clock_now_ns()) &&
           !launch_variable(environ, LAUNCH_VARIABLE) &&
           launch_find_obstacle(_PATH_BSHELL, environ, agent.setting.agent_path) == LAUNCH_CLEAR;
}

static struct shell_call begin_call(const char *command)
{
    libc();
    int target_errno = errno;
    struct shell_call call = {.command = command};
    if (command && agent.started && wants_the_agent()) {
        call.mapped_size = 4 * (strlen(command) + 2 * strlen(agent.setting.entry)) + 128;
        char *text = pages_map(call.mapped_size, -1);
        if (text) {
            call.mapped = text;
            char *end = add_quoted(stpcpy(text, "export LD_PRELOAD="), agent.setting.agent_path);
            end = add_quoted(stpcpy(end, "\"${LD_PRELOAD+:$LD_PRELOAD}\" "), agent.setting.entry);
            end = stpcpy(add_quoted(stpcpy(end, "; exec " _PATH_BSHELL " -c -- "), command), " sh");
            if (end - text < LONGEST_ARGUMENT)
                call.command = text;
        }
    }
    call.mask_changed = signal_mask_apply_program_mask(this_thread);
    errno = target_errno;
    return call;
}

static void end_call(const struct shell_call *call)
{
    if (call->mask_changed)
        signal_mask_undo();
    if (call->mapped)
        pages_unmap(call->mapped, call->mapped_size);
}

WRAPPER int system(const char *command)
{
    SCOPED(end_call) struct shell_call call = begin_call(command);
    return TIME_AS_WAIT(WIRE_ON_CHILD, libc()->system(call.command));
}

WRAPPER FILE *popen(const char *command, const char *mode)
{
    SCOPED(end_call) struct shell_call call = begin_call(command);
    return libc()->popen(call.command, mode);
}
