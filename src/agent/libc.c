#include "agent/libc.h"

#include "agent/agent.h"

static struct libc next;

void libc_resolve(void)
{
#define RESOLVE(name) next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name);
    LIBC_FUNCTIONS(RESOLVE)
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
