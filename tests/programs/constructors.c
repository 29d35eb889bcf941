// Four libraries, each of which needs the one before. FIRST is loaded before plait comes.
#include <dlfcn.h>
#include <stdbool.h>

void look_up(void);

#if defined(FIRST)
void look_up(void)
{
    __asm__ volatile("" : : "r"(dlsym(RTLD_DEFAULT, "getpid")));
}
#elif defined(SECOND)
bool is_ready;

__attribute__((constructor)) static void get_ready(void)
{
    look_up();
    is_ready = true;
}
#elif defined(THIRD)
extern bool is_ready;
bool was_ready;

__attribute__((constructor)) static void check(void)
{
    was_ready = is_ready;
}
#endif
