#include "target/agent/python/greenlets.h"

#include <errno.h>

#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/imports.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/thread.h"
#include "target/agent/python/greenlet_log.h"

atomic_bool greenlets_are_loaded;
__thread uint64_t greenlets_variable;

// Threads that had their variable before the agent came must search for it.
static atomic_bool has_come_late;
static __thread uint32_t walks_so_far;

static void keep_variable(uint64_t variable)
{
    greenlets_variable = variable;
    // The recorder takes the stack of a thread that stays in a call.
    if (this_thread && this_thread->waits.slot)
        this_thread->waits.slot->greenlets = variable;
}

static bool adopt_if_greenlet(const struct dl_phdr_info *object, bool is_late)
{
    if (!imports_find_export(object, GREENLET_TYPE_SYMBOL))
        return false;
    greenlet_log_start(object, is_late);
    return true;
}

static int adopt_late_if_greenlet(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size, (void)context;
    return adopt_if_greenlet(object, true);
}

// Its frame must be gone before greenlet_log_add_unfinished reads the stack.
__attribute__((noinline)) static bool adopt_if_in_greenlet(const void *address)
{
    struct loaded_headers headers;
    return loaded_find_headers(address, &headers) && adopt_if_greenlet(&headers.object, false);
}

void greenlets_start_injected(void)
{
    has_come_late = dl_iterate_phdr(adopt_late_if_greenlet, NULL);
    greenlets_are_loaded = has_come_late;
}

// greenlet's variable begins with the value 1. That rules out nearly all others without the loader's lock.
static bool is_greenlets_variable(const void *variable, void *library)
{
    static void *_Atomic known_library;
    if (greenlets_are_loaded && known_library)
        return library == known_library;
    uint64_t value = 0;
    safe_read_prefix((uint64_t)variable, &value, sizeof value);
    if (value != 1 || !library || !adopt_if_in_greenlet(library))
        return false;
    greenlet_log_add_unfinished();
    known_library = library;
    greenlets_are_loaded = true;
    return true;
}

// C++ calls this as a thread first uses a thread-local variable that has a destructor. greenlet has one such.
WRAPPER int __cxa_thread_atexit_impl(void (*destructor)(void *), void *variable, void *library)
{
    // An allocator may call this from inside the agent's start, or before it.
    __typeof__(__cxa_thread_atexit_impl) *next = libc_so_far()->__cxa_thread_atexit_impl;
    if (!next)
        next = libc_find_next("__cxa_thread_atexit_impl", NULL);
    int target_errno = errno;
    if (channel_is_open() && python_runtime() && is_greenlets_variable(variable, library))
        keep_variable((uint64_t)variable);
    errno = target_errno;
    return next(destructor, variable, library);
}

void greenlets_complete_walk(struct cpython_walk *walk)
{
    // A thread that has no greenlets is searched again only after 1, 3, 7 and so on walks.
    if (has_come_late && walk->top_frame) {
        uint32_t walks = walks_so_far++;
        bool searches = !greenlets_variable && (walks & (walks + 1)) == 0;
        struct cpython_objects objects = {walk->runtime, walk->memory};
        keep_variable(searches ? greenlet_find_variable(&objects, pthread_self()) : greenlets_variable);
    }
    greenlet_complete_walk(walk, greenlets_variable);
}

// The check can also fail because a switch is under way, so it is given up only after many tries.
static bool is_layout_known(void)
{
    enum { MOST_TRIES = 1000 };
    static atomic_bool is_known;
    static atomic_int tries;
    const struct cpython_runtime *runtime = python_runtime();
    if (is_known || tries >= MOST_TRIES || !runtime)
        return is_known;
    tries++;

    int target_errno = errno;
    struct cpython_memory memory = {python_read_unchecked};
    struct greenlet_reader reader = {.objects = {runtime, &memory}, .trust = CPYTHON_SHARED};
    struct greenlet_thread thread;
    struct greenlet running;
    if (greenlet_read_thread(&reader, greenlets_variable, &thread) &&
        greenlet_read(&reader, thread.running, &running))
        is_known = true;
    errno = target_errno;
    return is_known;
}

uint64_t greenlets_read_running(void)
{
    const struct greenlet_thread *thread = *(void **)greenlets_variable;
    // The variable holds 1 until the state is made, and 0 after its end.
    if ((uint64_t)thread <= 1 || !is_layout_known())
        return 0;
    return thread->running != thread->main ? thread->running : 0;
}

uint64_t greenlets_running_task(uint64_t context)
{
    uint64_t greenlet = greenlets_running();
    const struct cpython_runtime *runtime = python_runtime();
    struct cpython_memory memory = {python_read_unchecked};
    return greenlet && runtime ? greenlet_task_key(runtime, &memory, greenlet, context) : 0;
}
