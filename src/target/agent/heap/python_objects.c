#include "target/agent/heap/python_objects.h"

#include "target/agent/core/heap.h"
#include "target/agent/heap/tracking.h"
#include "target/agent/python/python.h"

// PyMemAllocatorEx.
struct allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeroed)(void *context, size_t count, size_t size);
    void *(*reallocate)(void *context, void *block, size_t size);
    void (*release)(void *context, void *block);
};

typedef void allocator_access(int domain, struct allocator *allocator);

// A "set" is one copy of our four hook functions, for one of CPython's allocator domains (mem and object).
// Another tool's hook may have been installed in front of ours, and would still call ours. So a set, once
// used, always forwards to the same allocator. It keeps that allocator's context, so a thread that sees a
// half-written change still makes a valid call.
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
    __attribute__((noinline)) static void release_recorded_##set(void *context, void *block) \
    { \
        tracking_note_free(WIRE_FREED, block, 0); \
        behind[set].release(context, block); \
    } \
    static void release_##set(void *context, void *block) \
    { \
        (tracking_may_have_recorded(block) ? release_recorded_##set : behind[set].release)(context, block); \
    }
#define ROW(set) {NULL, allocate_##set, allocate_zeroed_##set, reallocate_##set, release_##set},
#define EACH_SET(X) X(0) X(1) X(2) X(3) X(4) X(5)

EACH_SET(HOOKS)
static const struct allocator hooks[SETS] = {EACH_SET(ROW)};

static atomic_bool is_hooked, stays_hooked;

static void hook_domain(const uint64_t *symbols, int domain)
{
    struct allocator current;
    ((allocator_access *)symbols[CPYTHON_GET_ALLOCATOR])(FIRST_DOMAIN + domain, &current);
    for (int set = domain; set < SETS && current.allocate != hooks[set].allocate; set += DOMAINS) {
        if (behind[set].allocate && behind[set].allocate != current.allocate)
            continue;
        struct allocator ours = hooks[set];
        behind[set] = current;
        ours.context = current.context;
        atomic_thread_fence(memory_order_seq_cst);
        ((allocator_access *)symbols[CPYTHON_SET_ALLOCATOR])(FIRST_DOMAIN + domain, &ours);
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

// Whether the interpreter is still starting up. Before 3.7 Py_IsInitialized is true from the beginning, so
// there the sign is that the thread holds the GIL and has no frame yet.
static bool is_starting(const struct cpython_runtime *runtime)
{
    bool can_ask = cpython_has_trait(runtime->minor, CPYTHON_REPORTS_INITIALIZED_LAST);
    if (!runtime->symbols.address[CPYTHON_SET_ALLOCATOR] || (can_ask && is_initialized(runtime)))
        return false;
    const unsigned char *state = ((void *(*)(void))runtime->symbols.address[CPYTHON_OWN_THREAD_STATE])();
    if (!state)
        return false;
    if (can_ask)
        return true;
    bool holds_gil = *(const void *const *)runtime->gil_holder == state;
    return holds_gil && !cpython_word_in(state, runtime->offsets.thread_frame);
}

void heap_watch_interpreter(void)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (runtime && python_image.end && agent.setting.memory_interval && agent_owns_process() &&
        is_starting(runtime)) {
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

void python_objects_unhook(void)
{
    for (int set = 0; is_hooked && python_runtime() && set < SETS; set++) {
        const uint64_t *symbols = python_runtime()->symbols.address;
        struct allocator current;
        ((allocator_access *)symbols[CPYTHON_GET_ALLOCATOR])(FIRST_DOMAIN + set % DOMAINS, &current);
        if (current.allocate == hooks[set].allocate)
            ((allocator_access *)symbols[CPYTHON_SET_ALLOCATOR])(FIRST_DOMAIN + set % DOMAINS, &behind[set]);
    }
    is_hooked = false;
}

bool python_objects_are_torn_down(void)
{
    static atomic_bool was_initialized;
    const struct cpython_runtime *runtime = python_runtime();
    if (!runtime)
        return false;
    if (runtime->finalizing)
        return atomic_load_explicit((const _Atomic uint64_t *)runtime->finalizing, memory_order_relaxed) != 0;
    bool was = was_initialized, is = is_initialized(runtime);
    if (is && !was)
        was_initialized = true;
    return was && !is;
}

bool python_objects_are_hooked(void)
{
    const struct cpython_runtime *runtime = python_runtime();
    return is_hooked || (runtime && !runtime->symbols.address[CPYTHON_SET_ALLOCATOR]);
}
