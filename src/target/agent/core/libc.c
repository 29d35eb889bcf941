#include "target/agent/core/libc.h"

#include <link.h>
#include <string.h>

#include "common/wire/collector.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/loaded.h"

static struct libc next;

static void *program; // the dlopen handle of the program, for look-ups in the global scope

bool libc_comes_after_agent(void)
{
    program = dlopen(NULL, RTLD_LAZY);
    // COLLECTOR_SYMBOL is a name that only the agent exports.
    return loaded_is_agent(dlsym(program, COLLECTOR_SYMBOL));
}

const char *libc_current_version(__attribute__((unused)) const char *name)
{
#ifdef __x86_64__
    if (strcmp(name, "posix_spawn") == 0 || strcmp(name, "posix_spawnp") == 0)
        return "GLIBC_2.15";
    if (strncmp(name, "pthread_cond_", 13) == 0 && strcmp(name, "pthread_cond_clockwait") != 0)
        return "GLIBC_2.3.2";
#endif
    return NULL;
}

// Before glibc 2.36, dlsym with RTLD_NEXT gives the oldest version. But dlvsym passes over the wrappers of
// other preloaded libraries, which have none. So dlsym chooses the library, and dlvsym the version in it.
static void *find(void *handle, const char *name, const char *version)
{
    void *found = dlsym(handle, name);
    __asm__ volatile("" : "+r"(found)); // no tail call: dlsym asks who calls it
    version = version ? version : libc_current_version(name);
    if (!found || !version)
        return found;
    void *of_version = dlvsym(handle, name, version);
    struct loaded library = loaded_find(found);
    return loaded_holds(&library, (uint64_t)of_version) ? of_version : found;
}

// A program that is not position-independent answers with its own stub for a function whose address it takes,
// and the stub is going to lead to our wrapper.
static void *find_behind_stub(const struct link_map *first, const char *name, const char *version)
{
    for (const struct link_map *map = first->l_next; map; map = map->l_next) {
        void *handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *found = handle ? find(handle, name, version) : NULL;
        struct link_map *owner;
        if (found && dladdr1(found, &(Dl_info){0}, (void **)&owner, RTLD_DL_LINKMAP) && owner == map)
            return found;
    }
    return NULL;
}

void *libc_find_next(const char *name, const char *version)
{
    void *found = find(agent.is_injected_mid_run ? program : RTLD_NEXT, name, version);
    if (!agent.is_injected_mid_run || !found)
        return found;
    const ElfW(Sym) *symbol = NULL;
    bool is_stub = dladdr1(found, &(Dl_info){0}, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
                   symbol->st_shndx == SHN_UNDEF;
    struct link_map *first;
    if (is_stub && dlinfo(program, RTLD_DI_LINKMAP, &first) == 0)
        return find_behind_stub(first, name, version);
    return found;
}

// A look-up that succeeds clears the error. Calling dlerror instead would translate the message, which breaks
// the lock of locales if the agent has been entered through a malloc in newlocale.
void libc_forget_failure(void)
{
    find(RTLD_DEFAULT, "getppid", NULL);
}

void libc_resolve(void)
{
#define RESOLVE(name) next.name = (__typeof__(next.name))libc_find_next(#name, NULL);
    LIBC_FUNCTIONS(RESOLVE)
#ifdef __x86_64__
    next.first_posix_spawn = (__typeof__(next.posix_spawn))libc_find_next("posix_spawn", LIBC_FIRST_VERSION);
    next.first_posix_spawnp =
        (__typeof__(next.posix_spawn))libc_find_next("posix_spawnp", LIBC_FIRST_VERSION);
#endif
}

const struct libc *libc(void)
{
    agent_start();
    return &next;
}

const struct libc *libc_so_far(void)
{
    return &next;
}
