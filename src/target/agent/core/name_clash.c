#include "target/agent/core/name_clash.h"

#include <string.h>
#include <unistd.h>

#include "common/preload/setting.h"
#include "target/agent/core/loaded.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(text, *prefixes, strlen(*prefixes)) == 0)
            return true;
    return false;
}

static bool is_preloaded(const char *file)
{
    const char *preloads = environ ? launch_variable(environ, "LD_PRELOAD") : NULL;
    return preloads && *file && strstr(preloads, file);
}

bool name_clash_suspected(const char *name, const void *function)
{
    static const char *const files_of_glibc[] = {"libc.so.", "libpthread.so.", "librt.so.", NULL};
    static const char *const with_one_meaning[] = {"pthread_", "prctl", "syscall", NULL};
    static const char *const often_redefined[] = {"cnd_", "mtx_", "thrd_", "getline", NULL};
    if (starts_with_any(name, with_one_meaning))
        return false;
    const char *file = loaded_find(function).path ?: "";
    const char *slash = strrchr(file, '/');
    if (slash)
        file = slash + 1;
    if (starts_with_any(file, files_of_glibc))
        return false;
    // A library is preloaded in order to stand in for libc's calls, and so keeps their meaning.
    return starts_with_any(name, often_redefined) || !is_preloaded(file);
}
