#include "target/agent/waits/bypass.h"

#include <dlfcn.h>

#include "target/agent/core/imports.h"
#include "target/agent/waits/wrapper.h"

bool bypass_is_wanted(const char *name, bool by_interpreter)
{
    bool is_of_mutex = strcmp(name, "pthread_mutex_lock") == 0 || strcmp(name, "pthread_mutex_unlock") == 0;
    bool is_needless =
        !agent.setting.records_waits || (by_interpreter && (is_of_mutex || agent.setting.only_for_pools));
    return is_needless && wrapper_find_next(name);
}

// A program that has Python linked in has mutexes of its own.
bool bypass_is_interpreter(const struct dl_phdr_info *object)
{
    return python_runtime() && python_image.is_only_python && python_has_code_at((uint64_t)object->dlpi_phdr);
}

// Leaves the import alone if another preloaded library comes before our wrapper.
static void rebind(void *unused, const struct import *import)
{
    (void)unused;
    if (bypass_is_wanted(import->name, true) && loaded_is_agent(dlsym(RTLD_DEFAULT, import->name)))
        imports_replace(import->word, import->is_protected, *import->word,
                        (uint64_t)wrapper_find_next(import->name));
}

static int rebind_if_interpreter(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (bypass_is_interpreter(object))
        imports_each(object, rebind, NULL);
    return false;
}

void bypass_wrappers(void)
{
    dl_iterate_phdr(rebind_if_interpreter, NULL);
}
