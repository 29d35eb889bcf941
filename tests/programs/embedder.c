// Works for a while, then loads the given libpython and runs a script with it.
#include <dlfcn.h>

#include "spin.h"

__attribute__((noinline)) static void before_python(void)
{
    spin(0.2);
}

int main(int count, char **arguments)
{
    before_python();
    void *python = dlopen(arguments[1], RTLD_NOW | RTLD_GLOBAL);
    return python ? ((int (*)(int, char **))dlsym(python, "Py_BytesMain"))(count - 1, arguments + 1) : 1;
}
