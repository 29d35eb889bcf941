// Works for a while, then loads the given libpython and runs a script with it.
#include <dlfcn.h>
#include <signal.h>
#include <unistd.h>

#include "spin.h"

#ifndef MORE_FLAGS
#define MORE_FLAGS 0
#endif

__attribute__((noinline)) static void before_python(void)
{
    spin(0.2);
}

int main(int count, char **arguments)
{
    before_python();
#ifdef STOPS_RECORDER // which the script must let go on
    kill(getppid(), SIGSTOP);
#endif
    void *python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL | MORE_FLAGS);
    return python ? ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(count - 1, arguments + 1) : 1;
}
