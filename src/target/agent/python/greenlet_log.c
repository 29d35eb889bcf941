#include "target/agent/python/greenlet_log.h"

#include "common/wire/greenlets.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/imports.h"
#include "target/agent/python/python.h"

static struct wire_greenlet_log allocations;
static void *(*_Atomic their_allocator)(size_t size);
static atomic_bool is_kept;

static void *allocate(size_t size)
{
    void *block = their_allocator(size);
    uint64_t index = atomic_fetch_add_explicit(&allocations.count, 1, memory_order_relaxed);
    atomic_store_explicit(&allocations.entries[index % WIRE_GREENLET_LOG_LENGTH], (uint64_t)block,
                          memory_order_relaxed);
    return block;
}

static void replace_allocator(void *context, const struct import *import)
{
    const char *name = context;
    uint64_t function = *import->word;
    if (strcmp(import->name, name) != 0 || !python_has_code_at(function))
        return;
    their_allocator = (void *)function;
    if (imports_replace(import->word, import->is_protected, function, (uint64_t)allocate))
        is_kept = true;
}

void greenlet_log_start(const struct dl_phdr_info *module, bool is_late)
{
    const struct cpython_runtime *runtime = python_runtime();
    if (!is_kept && runtime) {
        allocations.began_late = is_late;
        imports_each(module, replace_allocator, runtime->free_threaded ? "PyMem_Malloc" : "PyObject_Malloc");
    }
    greenlet_log_announce();
}

void greenlet_log_announce(void)
{
    if (is_kept && channel_is_open())
        channel_shared()->greenlet_log = (uint64_t)&allocations;
}
