#include "agent/heap/python_objects.h"

#include "agent/heap.h"
#include "agent/heap/tracking.h"
#include "agent/python.h"

// PyMemAllocatorEx.
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

// Another hook may stand in front of ours unseen, and would lead back to it. So each set of our functions
// serves one allocator for good. They pass its context on, which makes a half-done change harmless.
enum { DOMAINS = 2, FIRST_DOMAIN = 1, SETS = 3 * DOMAINS };
static struct allocator behind[SETS];

#define HOOKS(set) \
    static void *allocate_##set(void *context, size_t size) \
    { \
        return TRACKING_ALLOCATE(size, behind[set].allocate(context, size)); \
    } \
    static void *allocate_zeroed_##set(void *context, size_t count, size_t size) \
    { \
        return TRACKING_ALLOCATE(tracking_product(count, size), \
                                 behind[set].allocate_zeroed(context, count, size)); \
    } \
    static void *reallocate_##set(void *context, void *block, size_t size) \
    { \
        return TRACKING_REALLOCATE(block, size, behind[set].reallocate(context, block, size)); \
    } \
    __attribute__((noinline)) static void release_held_##set(void *context, void *block) \
    { \
        tracking_note_parting(WIRE_FREED, block, 0); \
        behind[set].release(context, block); \
    } \
    static void release_##set(void *context, void *block) \
    { \
        (tracking_may_hold(block) ? release_held_##set : behind[set].release)(context, block); \
    }
#define ROW(set) {NULL, allocate_##set, allocate_zeroed_##set, reallocate_##set, release_##set},
#define EACH_SET(X) X(0) X(1) X(2) X(3) X(4) X(5)

EACH_SET(HOOKS)
static const struct allocator hooks[SETS] = {EACH_SET(ROW)};

static atomic_bool is_hooked, stays_hooked;

static void hook_domain(const uint64_t *symbols, int domain)
{
    typedef void access(int domain, struct allocator *allocator);
    struct allocator current;
    ((access *)symbols[CPYTHON_GET_ALLOCATOR])(FIRST_DOMAIN + domain, &current);
    for (int set = domain; set < SETS && current.allocate != hooks[set].allocate; set += DOMAINS) {
        if (behind[set].allocate && behind[set].allocate != current.allocate)
            continue;
        struct allocator ours = hooks[set];
        behind[set] = current;
        ours.context = current.context;
        atomic_thread_fence(memory_order_seq_cst);
        ((access *)symbols[CPYTHON_SET_ALLOCATOR])(FIRST_DOMAIN + domain, &ours);
        return;
    }
}

// One thread at a time, since a second would wait for a lock of the interpreter's and let go of the GIL.
static void hook(const uint64_t *symbols)
{
    static atomic_bool is_busy;
    if (!symbols[CPYTHON_GET_ALLOCATOR] || !symbols[CPYTHON_SET_ALLOCATOR] || atomic_exchange(&is_busy, true))
        return;
    for (int domain = 0; domain < DOMAINS; domain++)
        hook_domain(symbols, domain);
    is_hooked = true;
    is_busy = false;
}

static bool is_initialized(const struct cpython_runtime *runtime)
{
    uint64_t function = runtime->symbols.address[CPYTHON_IS_INITIALIZED];
    return function && ((int (*)(void))function)();
}

void heap_watch_interpreter(void)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (runtime && python_image.end && agent.setting.memory_interval && agent_owns_process() &&
        !is_initialized(runtime) && ((void *(*)(void))runtime->symbols.address[CPYTHON_OWN_THREAD_STATE])()) {
        hook(runtime->symbols.address);
        stays_hooked = true;
    }
}

void python_objects_check(void)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (!stays_hooked && runtime && is_initialized(runtime))
        hook(runtime->symbols.address);
}

bool python_objects_are_hooked(void)
{
    return is_hooked;
}
