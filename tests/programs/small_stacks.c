// Threads with little stack to spare. Exits 0 if each kept its own settings.
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static void require(int condition)
{
    if (!condition)
        abort();
}

static void on_user_signal(int signo)
{
    (void)signo;
    spin(0.05);
}

// A guard page below it turns an overflow into a crash.
static void *with_alternate_stack(void *size)
{
    size_t page = (size_t)getpagesize();
    char *memory =
        mmap(NULL, page + (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory, page, PROT_NONE);
    stack_t mine = {.ss_sp = memory + page, .ss_size = (size_t)size}, found;
    require(sigaltstack(NULL, &found) == 0 && found.ss_flags == SS_DISABLE);
    if (sigaltstack(&mine, NULL) != 0) // smaller than this CPU allows
        return NULL;
    spin(0.2);
    if (mine.ss_size >= (size_t)sysconf(_SC_MINSIGSTKSZ) + 2048)
        raise(SIGUSR1);
    require(sigaltstack(NULL, &found) == 0 && found.ss_sp == mine.ss_sp && found.ss_size == mine.ss_size);
    require(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
    spin(0.05);
    require(sigaltstack(NULL, &found) == 0 && found.ss_flags == SS_DISABLE);
    return NULL;
}

static void *nearly_full(void *unused)
{
    pthread_attr_t attributes;
    void *low;
    size_t size;
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstack(&attributes, &low, &size);
    thread_seconds(); // binds the call while there is room
    volatile char *filler = alloca((size_t)((char *)&low - (char *)low) - 768);
    filler[0] = 0;
    spin(0.2);
    return unused;
}

int main(void)
{
    struct sigaction action = {.sa_handler = on_user_signal, .sa_flags = SA_ONSTACK}, found;
    sigaction(SIGUSR1, &action, NULL);
    sigaction(SIGUSR1, NULL, &found);
    require(!sigismember(&found.sa_mask, SIGURG));

    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 32 << 10);
    pthread_t threads[3];
    pthread_create(&threads[0], NULL, with_alternate_stack, (void *)8192);
    pthread_create(&threads[1], NULL, with_alternate_stack, (void *)2048);
    pthread_create(&threads[2], &small, nearly_full, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
