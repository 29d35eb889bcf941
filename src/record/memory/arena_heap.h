// Counts the pages of a process's arenas as a part of its heap. Each page is one block, which is allocated by
// the code that first touches it, and freed when it is given back to the kernel.
//
// MADV_FREE gives a page back *lazily*: it stays resident, and the allocator can use it again without a page
// fault and without a trace in the page map. The kernel tells only how many pages are still lazily freed in
// all. The rest are counted as *reused*, by amount and not page by page.
#pragma once
#include "record/memory/page_groups.h"
#include "record/memory/slice_sums.h"
#include "record/memory/touches.h"
#include "record/memory/worker_cohorts.h"

struct store_writer;

// Some lazily freed pages that are in use again.
struct reused_pages {
    uint64_t near_page; // the number of one of them, or 0 if that is not known
    int64_t count;
    uint32_t cohort;
};

// All zeros at first, except for the first four.
struct arena_heap {
    struct slice_sums *slice_sums;
    struct worker_cohorts *worker_cohorts;
    struct store_writer *writer;
    uint64_t page_size;

    struct page_groups groups;
    VEC(struct reused_pages) reused;          // the oldest first
    int64_t counted_pages;                    // with those that are reused
    int64_t lazily_freed_pages, reused_pages; // the second are a part of the first
};

// Counts new pages, which must be in the order of their addresses, as must the touches. Each touch gets its
// share of them, and its stack gets `marker` as the leaf. There must be at least one.
void arena_heap_add(struct arena_heap *heap, const page_set_vec *sets, const touch_vec *touches,
                    location_id marker);
// Notes pages that are resident, but are not to be counted.
void arena_heap_add_inherited(struct arena_heap *heap, struct page_set set);
// Notes those of a parent's pages as inherited that it had at the time of the fork.
void arena_heap_inherit(struct arena_heap *child, const struct arena_heap *parent, int64_t forked_ns);

// Frees pages. Those that are not known are ignored.
void arena_heap_free(struct arena_heap *heap, const page_set_vec *sets, bool is_lazy);

// These change how many of the lazily freed pages count as reused. There must be at least one touch.
void arena_heap_add_reused(struct arena_heap *heap, int64_t count, const touch_vec *touches);
void arena_heap_limit_reused(struct arena_heap *heap, int64_t most);

void arena_heap_fini(struct arena_heap *heap);
