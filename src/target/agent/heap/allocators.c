#include "target/agent/heap/allocators.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "target/agent/core/heap.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/loaded.h"
#include "target/agent/heap/tracking.h"

void free_sized(void *block, size_t size);
void free_aligned_sized(void *block, size_t alignment, size_t size);

#define FUNCTIONS(X) \
    X(free) \
    X(malloc) \
    X(calloc) \
    X(realloc) \
    X(reallocarray) \
    X(posix_memalign) X(aligned_alloc) X(memalign) X(valloc) X(pvalloc) X(free_sized) X(free_aligned_sized)

static void *first_malloc(size_t size);
static void first_free(void *block);

// The functions behind the wrappers. malloc and free start as stubs that do the look-up, so that their
// wrappers need no test. The other wrappers call look_up themselves.
static struct {
#define DECLARE(name) __typeof__(name) *(name);
    FUNCTIONS(DECLARE)
} next = {.malloc = first_malloc, .free = first_free};

// Fails while the look-up is under way: dlsym may allocate, and copes if that fails. No lock is needed, since
// the process has only one thread at its first allocation.
static bool look_up(void)
{
    static enum { NOT_YET, UNDER_WAY, DONE } state;
    if (__builtin_expect(state == NOT_YET, false)) {
        int target_errno = errno;
        state = UNDER_WAY;
#define FIND(name) next.name = (__typeof__(next.name))libc_find_next(#name, NULL);
        FUNCTIONS(FIND)
        state = DONE;
        libc_forget_failure(); // only the newest allocators have the last two
        errno = target_errno;
    }
    return state == DONE;
}

static void *first_malloc(size_t size)
{
    return look_up() ? next.malloc(size) : NULL;
}

static void first_free(void *block)
{
    if (look_up())
        next.free(block);
}

void allocators_start(void)
{
    look_up();
    operators_start();
    mapping_calls_start((const void *)next.malloc);
}

bool heap_wraps(const char *name)
{
#define IS_NAMED(function) || strcmp(name, #function) == 0
    return strncmp(name, "_Z", 2) == 0 FUNCTIONS(IS_NAMED) IS_NAMED(mmap) IS_NAMED(mmap64) IS_NAMED(munmap)
                                         IS_NAMED(mremap) IS_NAMED(madvise);
}

bool allocators_see_malloc(void)
{
    enum { UNLIKELY = 1 << 20 };
    if (agent.is_injected_mid_run) // a program's calls to its own malloc pass through no import
        return !loaded_is_program((const void *)next.malloc);
    void *(*bound_malloc)(size_t) = (void *(*)(size_t))dlsym(RTLD_DEFAULT, "malloc");
    void (*bound_free)(void *) = (void (*)(void *))dlsym(RTLD_DEFAULT, "free");
    // Each wrapper subtracts its block's size from this per-thread count of the bytes until the next sampled
    // allocation. So the count changes only if the program's malloc is ours.
    uint64_t left = tracking_countdown.left;
    tracking_countdown.left = UNLIKELY;
    bound_free(bound_malloc(1));
    bool was_seen = tracking_countdown.left != UNLIKELY;
    tracking_countdown.left = left;
    return was_seen;
}

// TRACKING_ALLOCATE and TRACKING_REALLOCATE make the call, and record its block if that is chosen as a
// sample.
WRAPPER void *malloc(size_t size)
{
    return TRACKING_ALLOCATE(size, next.malloc(size));
}

// Frees a block that may have been recorded, and so must tell the recorder (the plait process).
__attribute__((noinline)) static void free_recorded(void *block)
{
    tracking_note_free(WIRE_FREED, block, 0);
    next.free(block);
}

WRAPPER void free(void *block)
{
    (tracking_may_have_recorded(block) ? free_recorded : next.free)(block);
}

WRAPPER void *calloc(size_t count, size_t size)
{
    return look_up() ? TRACKING_ALLOCATE(tracking_product(count, size), next.calloc(count, size)) : NULL;
}

WRAPPER void *realloc(void *block, size_t size)
{
    return look_up() ? TRACKING_REALLOCATE(block, size, next.realloc(block, size)) : NULL;
}

WRAPPER void *reallocarray(void *block, size_t count, size_t size)
{
    uint64_t whole = tracking_product(count, size);
    return look_up() ? TRACKING_REALLOCATE(block, whole, next.reallocarray(block, count, size)) : NULL;
}

WRAPPER int posix_memalign(void **out, size_t alignment, size_t size)
{
    if (!look_up())
        return ENOMEM;
    uint64_t left = tracking_begin();
    int failure = next.posix_memalign(out, alignment, size);
    tracking_end(failure ? NULL : *out, size, left);
    return failure;
}

WRAPPER void *aligned_alloc(size_t alignment, size_t size)
{
    return look_up() ? TRACKING_ALLOCATE(size, next.aligned_alloc(alignment, size)) : NULL;
}

WRAPPER void *memalign(size_t alignment, size_t size)
{
    return look_up() ? TRACKING_ALLOCATE(size, next.memalign(alignment, size)) : NULL;
}

WRAPPER void *valloc(size_t size)
{
    return look_up() ? TRACKING_ALLOCATE(size, next.valloc(size)) : NULL;
}

WRAPPER void *pvalloc(size_t size)
{
    return look_up() ? TRACKING_ALLOCATE(size, next.pvalloc(size)) : NULL;
}

WRAPPER void free_sized(void *block, size_t size)
{
    tracking_before_free(block);
    if (look_up() && next.free_sized)
        next.free_sized(block, size);
    else
        next.free(block);
}

WRAPPER void free_aligned_sized(void *block, size_t alignment, size_t size)
{
    tracking_before_free(block);
    if (look_up() && next.free_aligned_sized)
        next.free_aligned_sized(block, alignment, size);
    else
        next.free(block);
}
