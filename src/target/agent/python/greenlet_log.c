#include "target/agent/python/greenlet_log.h"

#include <errno.h>

#include "common/wire/greenlets.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/imports.h"
#include "target/agent/core/thread.h"
#include "target/agent/python/python_hooks.h"

static struct wire_greenlet_log allocations;
static void *(*_Atomic their_allocator)(size_t size);
static atomic_bool is_kept;

// A new greenlet is in the ranges of the task that makes it. That replaces whatever an earlier one at the
// same address had inherited.
static void report_child(const void *implementation)
{
    int target_errno = errno;
    if (this_thread && this_thread->ranges.has_tasks && channel_is_open() && python_hooks_are_possible())
        range_stream_send(WIRE_INHERIT, (uint64_t)implementation,
                          &(struct range_event){.value = python_hooks_running_task()});
    errno = target_errno;
}

static void add_entry(uint64_t address)
{
    uint64_t index = atomic_fetch_add_explicit(&allocations.count, 1, memory_order_relaxed);
    atomic_store_explicit(&allocations.entries[index % WIRE_GREENLET_LOG_LENGTH], address,
                          memory_order_relaxed);
}

static void *allocate(size_t size)
{
    void *block = their_allocator(size);
    add_entry((uint64_t)block);
    if (block)
        report_child(block);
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

// The callers keep its address in a register or in one of their frames. So this saves the registers on the
// stack, and logs all the words near its top. The recorder drops those that lead to no greenlet.
__attribute__((noinline)) void greenlet_log_add_unfinished(void)
{
    uint64_t words[128];
    __builtin_unwind_init();
    size_t size = safe_read_prefix((uint64_t)words + sizeof words, words, sizeof words);
    for (size_t i = 0; i < size / sizeof *words; i++)
        add_entry(words[i]);
}

void greenlet_log_announce(void)
{
    if (is_kept && channel_is_open())
        channel_shared()->greenlet_log = (uint64_t)&allocations;
}
