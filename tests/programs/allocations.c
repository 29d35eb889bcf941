// Allocations of known sizes, each kind in a function of its own. Aborts if an allocator misbehaves.
#include <errno.h>
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define CASE __attribute__((noinline, used))
#define MIB ((size_t)1 << 20)

static void *volatile last;
static volatile size_t too_much = SIZE_MAX / 2;

static void require(int condition)
{
    if (!condition)
        abort();
}

// The compiler must not see that a block is unused.
static void *keep(void *block)
{
    require(block != NULL && block != MAP_FAILED);
    last = block;
    return block;
}

CASE void leak(void)
{
    for (int i = 0; i < 50000; i++)
        keep(malloc(1000));
}

CASE void churn(long times)
{
    for (long i = 0; i < times; i++)
        free(keep(malloc(200)));
}

// From 1,000 bytes to 2,000,000.
CASE void realloc_chain(void)
{
    void *block = NULL;
    for (size_t size = 1000; size <= 2000000; size += 1000)
        block = keep(realloc(block, size));
}

enum { HANDED_OVER = 10000 };

CASE static void *free_them(void *blocks)
{
    for (int i = 0; i < HANDED_OVER; i++)
        free(((void **)blocks)[i]);
    return NULL;
}

CASE void hand_over(void)
{
    static void *blocks[HANDED_OVER];
    for (int i = 0; i < HANDED_OVER; i++)
        blocks[i] = keep(malloc(4000));
    pthread_t thread;
    pthread_create(&thread, NULL, free_them, blocks);
    pthread_join(thread, NULL);
}

CASE static void short_step(void)
{
    free(keep(malloc(1024)));
}

CASE static void long_step(void)
{
    free(keep(malloc(15 * 1024)));
}

// A pair is exactly an interval of 16 KiB.
CASE void in_step(void)
{
    for (int i = 0; i < 200000; i++) {
        short_step();
        long_step();
    }
}

// Seven blocks of 1 MiB; those that the allocator lacks would come from libc.
CASE void every_entry_point(void)
{
    void *blocks[] = {malloc(MIB),
                      calloc(1024, 1024),
                      realloc(NULL, MIB),
                      aligned_alloc(4096, MIB),
                      memalign(256, MIB),
                      valloc(MIB),
                      NULL};
    require(posix_memalign(&blocks[6], 64, MIB) == 0 && (uintptr_t)blocks[3] % 4096 == 0);
    for (int i = 0; i < 7; i++) {
        require(malloc_usable_size(keep(blocks[i])) >= MIB);
        free(blocks[i]);
    }
}

CASE void array(void)
{
    keep(reallocarray(keep(reallocarray(NULL, 1024, 1024)), 2048, 1024));
}

// Two blocks of 1 MiB, of which the second stays.
CASE void failures(void)
{
    void *block = keep(malloc(MIB)), *other = NULL;
    errno = 0;
    require(!(last = malloc(too_much)) && errno == ENOMEM);
    require(!(last = calloc(too_much, 4)) && !(last = realloc(block, too_much)) &&
            posix_memalign(&other, 3, MIB) == EINVAL);
    last = realloc(last = block, 0); // NOLINT(clang-analyzer-optin.portability.UnixAPI)
    free(last);
    keep(malloc(MIB));
    require(!realloc(last, too_much));
    errno = EDOM;
    free(last = NULL);
    require(errno == EDOM);
}

static char *map(size_t size, int access, int flags)
{
    return keep(mmap(NULL, size, access, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0));
}

// 10 MiB with a hole of 2, and 3 MiB that become 5.
CASE void mappings(void)
{
    require(munmap(map(10 * MIB, PROT_WRITE, 0) + 4 * MIB, 2 * MIB) == 0);
    char *moved = keep(mremap(map(3 * MIB, PROT_WRITE, 0), 3 * MIB, 5 * MIB, MREMAP_MAYMOVE));
    require(mremap(moved, 5 * MIB, too_much, 0) == MAP_FAILED && munmap(moved + 1, MIB) != 0);
    map(100 * MIB, PROT_NONE, 0);
}

CASE static void on_fiber(void)
{
    for (int i = 0; i < 100; i++)
        keep(malloc(10000));
}

CASE void fiber(void)
{
    static char stack[32 << 10];
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
    callee.uc_link = &caller;
    makecontext(&callee, on_fiber, 0);
    swapcontext(&caller, &callee);
}

CASE static void shared_leaf(size_t room)
{
    volatile char *variable = __builtin_alloca(room);
    variable[0] = 0;
    free(keep(malloc(100)));
}

CASE static void left_caller(size_t room)
{
    shared_leaf(room);
}

CASE static void right_caller(size_t room)
{
    shared_leaf(room);
    last = NULL;
}

// The stacks differ only far from the leaf, and often have the same depth in bytes.
CASE void like_stacks(void)
{
    for (size_t i = 0; i < 300000; i++)
        (i % 3 ? right_caller : left_caller)(16 + i % 5 * 16);
}

static _Atomic int is_done;

static void *churn_until_done(void *unused)
{
    while (!is_done) {
        churn(20);
        usleep(100);
    }
    return unused;
}

CASE static void in_child(void)
{
    keep(malloc(MIB));
}

CASE void forks(void)
{
    pthread_t threads[3];
    void *parents = keep(malloc(8 * MIB));
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, churn_until_done, NULL);
    for (int i = 0, status; i < 200; i++) {
        if (fork() == 0) {
            free(parents);
            in_child();
            _exit(0);
        }
        require(wait(&status) > 0 && status == 0);
    }
    is_done = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    keep(parents);
}

int main(int count, char **arguments)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"leak", leak},
                 {"realloc_chain", realloc_chain},
                 {"hand_over", hand_over},
                 {"in_step", in_step},
                 {"every_entry_point", every_entry_point},
                 {"array", array},
                 {"failures", failures},
                 {"mappings", mappings},
                 {"fiber", fiber},
                 {"like_stacks", like_stacks},
                 {"forks", forks}};
    for (char **word = arguments + 1; word < arguments + count; word++) {
        churn(strtol(*word, NULL, 10));
        for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
            if (strcmp(*word, cases[i].name) == 0)
                cases[i].run();
    }
    return 0;
}
