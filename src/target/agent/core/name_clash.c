#include "target/agent/core/name_clash.h"

#include <dlfcn.h>
#include <link.h>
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

static const char *file_that_defines(const void *definition)
{
    const char *path = loaded_find(definition).path ?: "";
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool name_clash_is_glibc(const void *definition)
{
    static const char *const files_of_glibc[] = {"libc.so.", "libpthread.so.", "librt.so.", NULL};
    return starts_with_any(file_that_defines(definition), files_of_glibc);
}

bool name_clash_is_variable(const void *definition)
{
    Dl_info object;
    const ElfW(Sym) *symbol = NULL;
    if (name_clash_is_glibc(definition) || !dladdr1(definition, &object, (void **)&symbol, RTLD_DL_SYMENT))
        return false;
    return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

bool name_clash_suspected(const char *name, const void *function)
{
    static const char *const with_one_meaning[] = {"pthread_", "prctl", "syscall", NULL};
    static const char *const often_redefined[] = {"cnd_", "mtx_", "thrd_", "getline", NULL};
    if (starts_with_any(name, with_one_meaning) || name_clash_is_glibc(function))
        return false;
    // A library is preloaded in order to stand in for libc's calls, and so keeps their meaning.
    return starts_with_any(name, often_redefined) || !is_preloaded(file_that_defines(function));
}
