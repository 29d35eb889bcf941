// Finds the real functions to which the wrappers in the agent (plait's library in the profiled program)
// forward: libc's, or those of a later preloaded library.
#pragma once
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

// No header declares it.
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *variable, void *library);

#define LIBC_FUNCTIONS(X) \
    X(__cxa_thread_atexit_impl) \
    X(_exit) \
    X(dlclose) \
    X(execve) \
    X(execvpe) \
    X(fexecve) \
    X(getenv) \
    X(popen) \
    X(posix_spawn) \
    X(posix_spawnp) \
    X(pthread_create) \
    X(setlocale) \
    X(pthread_sigmask) X(sigaction) X(sigaltstack) X(signal) X(sigtimedwait) X(system) X(sysv_signal)

// On x86-64 the first version of a few calls behaves otherwise than today's.
#define LIBC_FIRST_VERSION "GLIBC_2.2.5"

struct libc {
#define DECLARE(name) __typeof__(name) *(name);
    LIBC_FUNCTIONS(DECLARE)
#undef DECLARE
    // These run a file that is no executable through the shell.
    __typeof__(posix_spawn) *first_posix_spawn, *first_posix_spawnp;
};

// The current symbol version of one of those calls; NULL for any other call.
const char *libc_current_version(const char *name);

// The next four functions are not signal-safe. The first says whether the agent is in the loader's global
// scope, as a preloaded library is.
bool libc_comes_after_agent(void);
// The function that the wrapper of this name forwards to, or NULL. Without `version` it is the current
// version.
void *libc_find_next(const char *name, const char *version);
void libc_resolve(void);
// Clears dlerror, so that the program does not see one of our failed look-ups there.
void libc_forget_failure(void);

// Starts the agent first, if that has not happened yet.
const struct libc *libc(void);
// The same without starting the agent. Before the start, its members are NULL.
const struct libc *libc_so_far(void);
