// Libraries that use NVTX, ITT or the JIT Profiling API ask getenv which tool to load. The agent (plait's
// library in the profiled program) answers with itself, so those variables are in no environment. If the
// program does have one, its tool stays.
#include <string.h>

#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/libc.h"

static const char *own_path(void)
{
    // The file may be out of the process's reach, but the loader knows the name that it was given.
    Dl_info loaded;
    return agent.is_injected_mid_run && dladdr(&agent, &loaded) ? loaded.dli_fname : agent.setting.agent_path;
}

// If they find an ITT tool, these report each region, barrier and lock, which costs more than a small loop's
// work.
static bool is_thread_pool(const void *caller)
{
    static const char *const names[] = {"/libomp", "/libiomp5", "/libgomp", "/libtbb"};
    Dl_info loaded;
    const char *file = dladdr(caller, &loaded) && loaded.dli_fname ? strrchr(loaded.dli_fname, '/') : NULL;
    for (size_t i = 0; file && i < COUNT_OF(names); i++)
        if (strncmp(file, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

// Allocators call this before anything has been set up, and must not start the agent.
WRAPPER char *getenv(const char *name)
{
    __typeof__(getenv) *next = libc_so_far()->getenv;
    char *value = NULL;
    if (next)
        value = next(name);
    else if (*name)
        value = launch_variable(environ, name);
    bool for_nvtx = strcmp(name, LAUNCH_NVTX_VARIABLE) == 0, for_itt = strcmp(name, LAUNCH_ITT_VARIABLE) == 0;
    if (!for_nvtx && !for_itt && strcmp(name, LAUNCH_JIT_VARIABLE) != 0)
        return value;
    agent_start();
    bool has_own = value && *value;
    if (has_own)
        channel_count_warning(for_nvtx ? WIRE_OTHER_TOOL : WIRE_OTHER_COLLECTOR);
    if (has_own || !channel_is_open() || (for_itt && is_thread_pool(__builtin_return_address(0))))
        return value;
    const char *path =
        for_nvtx || for_itt ? own_path() : launch_next_option(&agent.setting, LAUNCH_OPTION_JIT_ENTRY, NULL);
    return path ? (char *)path : value;
}
