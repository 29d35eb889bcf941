#include "target/agent/waits/wrapper.h"

#include <dlfcn.h>
#include <errno.h>

#include "target/agent/core/libc.h"
#include "target/agent/core/name_clash.h"

// The linker provides these two.
extern struct next_call *const __start_plait_next_calls[] __attribute__((visibility("hidden")));
extern struct next_call *const __stop_plait_next_calls[] __attribute__((visibility("hidden")));

static long succeed(__attribute__((unused)) long a, __attribute__((unused)) long b,
                    __attribute__((unused)) long c, __attribute__((unused)) long d,
                    __attribute__((unused)) long e, __attribute__((unused)) long f)
{
    return 0;
}

static long refuse(SIX_PARAMETERS)
{
    errno = ENOSYS;
    (void)a, (void)b, (void)c, (void)d, (void)e, (void)f;
    return -1;
}

// For these a result of 0 would be the program's standard input, or would claim that a status was filled in.
static bool must_not_succeed(const char *name)
{
    name += strspn(name, "_");
    return strncmp(name, "open", 4) == 0 || strncmp(name, "creat", 5) == 0 ||
           strncmp(name, "fcntl", 5) == 0 || strstr(name, "stat");
}

// Before glibc 2.34 dlsym allocates, and an allocator may then take a lock, or look for a file of settings.
// Such a call gets a stand-in, which is safe because the process has only one thread at that point.
libc_function *wrapper_resolve(struct next_call *call)
{
    static _Thread_local bool is_resolving;
    if (call->clashing)
        return (libc_function *)(void *)call->clashing;
    if (is_resolving)
        return must_not_succeed(call->name) ? refuse : succeed;
    int target_errno = errno;
    is_resolving = true;
    void *found = libc_find_next(call->name, call->version);
    call->is_in_glibc = found && name_clash_is_glibc(found);
    if (found && !call->is_in_glibc && name_clash_suspected(call->name, found))
        call->clashing = (any_call *)found;
    else
        call->function = (libc_function *)found;
    is_resolving = false;
    errno = target_errno;
    return (libc_function *)found;
}

void wrapper_resolve_all(void)
{
    for (struct next_call *const *call = __start_plait_next_calls; call < __stop_plait_next_calls; call++)
        wrapper_next(*call);
    libc_forget_failure(); // an older libc lacks some, which no program can then call
}

libc_function *wrapper_find_next(const char *name)
{
    for (struct next_call *const *call = __start_plait_next_calls; call < __stop_plait_next_calls; call++)
        if ((*call)->is_only_for_waits && strcmp((*call)->name, name) == 0)
            return (*call)->function;
    return NULL;
}
