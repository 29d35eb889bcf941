#include "target/agent/inject/rebinding.h"

#include <errno.h>

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/heap.h"
#include "target/agent/core/imports.h"
#include "target/agent/core/libc.h"
#include "target/agent/core/loaded.h"
#include "target/agent/core/pages.h"
#include "target/agent/core/safe_read.h"
#include "target/agent/ranges/collector.h"
#include "target/agent/waits/bypass.h"
#include "target/agent/waits/wrapper.h"

enum { WRAPPER_PLACES = 1024, MOST_CHANGES = 1 << 18, MOST_OBJECTS = 1 << 14 };

struct wrapper {
    const char *name;
    bool is_outdated;      // it wraps the call's oldest symbol version, not the current one
    uint64_t ours, theirs; // the addresses of the wrapper and of the real function
};

struct change {
    uint64_t *word;
    uint64_t before, after;
    bool is_protected;
};

static struct bindings {
    struct wrapper wrappers[WRAPPER_PLACES];
    size_t change_count, object_count;
    unsigned long long loads, unloads; // the loader's counts, when all objects had been seen to
    const void *objects[MOST_OBJECTS];
    struct change changes[MOST_CHANGES];
} * bindings;

static atomic_bool is_busy;
static bool is_on;

static struct wrapper *place_of(const char *name, bool is_outdated)
{
    size_t at = hash_bytes(0, name, strnlen(name, 32)) % WRAPPER_PLACES;
    while (bindings->wrappers[at].name && (strcmp(bindings->wrappers[at].name, name) != 0 ||
                                           bindings->wrappers[at].is_outdated != is_outdated))
        at = (at + 1) % WRAPPER_PLACES;
    return &bindings->wrappers[at];
}

static void add_wrapper(const struct exported *function)
{
    *place_of(function->name, function->is_outdated) =
        (struct wrapper){function->name, function->is_outdated, function->address, 0};
}

static int add_wrappers(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (loaded_is_agent(object->dlpi_phdr))
        imports_each_export(object, add_wrapper);
    return false;
}

static void change(uint64_t *word, bool is_protected, uint64_t to)
{
    uint64_t from = *word;
    if (bindings->change_count < MOST_CHANGES && imports_replace(word, is_protected, from, to))
        bindings->changes[bindings->change_count++] = (struct change){word, from, to, is_protected};
}

// An import that is bound to any other function than the one that our wrapper calls stays as it is.
static void rebind(void *context, const struct import *import)
{
    const struct dl_phdr_info *object = context;
    bool is_outdated = import->version && strcmp(import->version, LIBC_FIRST_VERSION) == 0 &&
                       libc_current_version(import->name);
    const struct wrapper *wrapper = place_of(import->name, is_outdated);
    // The extension module behind plait.nvtx learns of the agent through a pointer to the agent's table of
    // calls.
    if (strcmp(import->name, INJECTED_TOOL_SYMBOL) == 0 && *import->word) // a variable of plait.nvtx
        change((uint64_t *)*import->word, false, (uint64_t)&collector_of_agent);
    bool leads_to_wrapped_call = wrapper->theirs && (*import->word == wrapper->theirs || import->is_unbound);
    if (!leads_to_wrapped_call || bypass_is_wanted(import->name, bypass_is_interpreter(object)))
        return;
    bool is_unneeded_allocator = !agent.setting.memory_interval && heap_wraps(import->name);
    bool is_our_own_dlsym = loaded_is_agent(import->word) && strcmp(import->name, "dlsym") == 0;
    if (is_unneeded_allocator || is_our_own_dlsym)
        return;
    change(import->word, import->is_protected, wrapper->ours);
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *out)
{
    (void)size;
    *(unsigned long long *)out = object->dlpi_adds;
    return true;
}

// No object can be unloaded during this. It gives up if one has been added since `loads` was counted.
static int rebind_if_new(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    if (object->dlpi_adds != *(unsigned long long *)loads)
        return true;
    if (object->dlpi_subs != bindings->unloads) // another may have taken the place of one that we know
        bindings->object_count = 0;
    bindings->unloads = object->dlpi_subs;
    for (size_t i = 0; i < bindings->object_count; i++)
        if (bindings->objects[i] == object->dlpi_phdr)
            return false;
    if (bindings->object_count < MOST_OBJECTS) {
        bindings->objects[bindings->object_count++] = object->dlpi_phdr;
        imports_each(object, rebind, object);
    }
    return false;
}

// An object must not be changed while another thread is relocating it. The look-up in libc_forget_failure
// takes the loader's lock, and so waits for that. dlopen would wait too, but from inside a library's
// constructor it would run other libraries' constructors too early.
static void rebind_new_objects(void)
{
    unsigned long long loads;
    do {
        dl_iterate_phdr(count_loads, &loads);
        libc_forget_failure();
    } while (dl_iterate_phdr(rebind_if_new, &loads));
    bindings->loads = loads;
}

__attribute__((noinline)) static void catch_up(void)
{
    int target_errno = errno;
    unsigned long long loads;
    dl_iterate_phdr(count_loads, &loads);
    if (loads != bindings->loads && agent_owns_process() && !atomic_exchange(&is_busy, true)) {
        if (is_on)
            rebind_new_objects();
        is_busy = false;
    }
    errno = target_errno;
}

// What dlopen and dlsym do depends on who calls them, so neither can have an ordinary wrapper. But a tail
// call of dlsym keeps the caller's return address, and a program calls dlsym before it uses a library that it
// has opened. So this is where new libraries are patched.
static void *before_dlsym(void *handle, const char *name)
{
    catch_up();
    return dlsym(handle, name);
}

bool rebinding_begin(void)
{
    bool is_first = !bindings;
    if (is_first)
        bindings = pages_map(sizeof *bindings, -1);
    if (is_first && bindings) {
        dl_iterate_phdr(add_wrappers, NULL);
        add_wrapper(&(struct exported){.name = "dlsym", .address = (uint64_t)before_dlsym});
        for (struct wrapper *wrapper = bindings->wrappers; wrapper < bindings->wrappers + WRAPPER_PLACES;
             wrapper++) {
            const char *name = wrapper->name;
            const char *version = wrapper->is_outdated ? LIBC_FIRST_VERSION : NULL;
            wrapper->theirs = name ? (uint64_t)libc_find_next(name, version) : 0;
        }
    }
    if (!bindings || atomic_exchange(&is_busy, true))
        return false;
    is_on = true;
    bindings->object_count = 0;
    rebind_new_objects();
    is_busy = false;
    return true;
}

// The library may be gone, but a word that holds our address is still the one that we changed.
bool rebinding_end(void)
{
    if (atomic_exchange(&is_busy, true))
        return false;
    is_on = false;
    while (bindings && bindings->change_count) {
        const struct change *made = &bindings->changes[--bindings->change_count];
        uint64_t now;
        if (safe_read_prefix((uint64_t)made->word, &now, sizeof now) == sizeof now && now == made->after)
            imports_replace(made->word, made->is_protected, made->after, made->before);
    }
    is_busy = false;
    return true;
}

void rebinding_restart_in_child(void)
{
    is_busy = false;
}
