// Loads plugins by bare name, which only this library's own RUNPATH can find.
#include <dlfcn.h>
#include <stdlib.h>

void run_plugin(const char *library, const char *name, double seconds)
{
    void *handle = dlopen(library, RTLD_NOW);
    if (!handle)
        abort();
    ((void (*)(double))dlsym(handle, name))(seconds);
    dlclose(handle);
}
