// Gives lines to the memory of allocators whose calls plait does not see, such as a jemalloc or mimalloc that
// is built into a library. Such an allocator reserves address space with mmap, its *arenas*, and hands out
// parts of that by functions of its own. So plait counts an arena's pages instead of its blocks.
//
// This file keeps track of where a process's arenas lie. How many of their pages are resident is measured
// (arena_readings.h). Whose they are comes from the CPU samples (touches.h). arena_heap.h puts them into the
// heap.
#pragma once
#include "common/wire/heap.h"
#include "record/memory/arena_heap.h"
#include "record/memory/arena_readings.h"
#include "record/memory/touches.h"

struct process;

// No address of a process is as high.
#define ARENAS_ADDRESS_LIMIT (UINT64_C(1) << 57)

// A part of an arena that a thread is moving with mremap.
struct moving_arena {
    int32_t tid;
    struct region region;
};

struct arenas {
    region_vec regions;
    VEC(struct moving_arena) moving;
    bool has_ended; // the interpreter shuts down, and what it frees stays live

    struct arena_heap heap;
    struct arena_readings readings;
    touch_vec touches;
};

void arenas_init(struct process *process);
// Takes any mapping, since it may replace a part of an arena. `origin` has its time, thread, stack and
// context. The native frames of an arena's stack must be in `process->work`.
void arenas_see_mapping(struct process *process, const struct wire_allocation *allocation,
                        struct event origin);
// Takes any block that is recorded. An arena that has such blocks is dropped, or they would count twice.
void arenas_see_block(struct arenas *arenas, uint64_t address);
void arenas_see_free(struct arenas *arenas, const struct wire_free *freed);
// Frees the pages between two addresses, which stay a part of their arena.
void arenas_free_pages(struct arenas *arenas, uint64_t start, uint64_t end, bool is_lazy);
// Puts the touches of thread pools' workers up to that time under their callers.
void arenas_find_callers(struct process *process, int64_t time_ns);
// The child goes on using its parent's arenas, but has only the pages that it touches first.
void arenas_inherit(struct process *child, const struct process *parent);
void arenas_fini(struct arenas *arenas);

static inline uint64_t arenas_page_of(const struct arenas *arenas, uint64_t address)
{
    return address / arenas->heap.page_size;
}
