// Keeps track of the blocks and mappings that one process holds, and reports each change to slice_sums.h,
// which sums them by "cohort": the blocks that one stack allocates at about one time. The reports come from
// the "agent", plait's library that wraps the allocators in the process. A page that has never been written
// to is "untouched".
//
// A free of an unknown block is ignored. That block is from before the recording, from a pause or from the
// parent of a fork, or its free was already reported by another layer of allocators. A new block at the
// address of a live one replaces it, since a library that bypasses the agent's wrappers can free blocks
// unseen.
#pragma once
#include "common/wire/heap.h"
#include "record/memory/blocks.h"
#include "record/memory/regions.h"
#include "record/memory/slice_sums.h"

// A block or a mapping that is in the middle of a realloc or mremap. It has no address until that call has
// ended.
struct moving {
    int32_t tid;
    bool is_mapping;
    struct region region;
};

// All zeros at first, except for `interval`, `page_size` and the callback in `slice_sums`.
struct live_heap {
    struct slice_sums slice_sums;
    int64_t interval; // the mean number of bytes between sampled allocations
    uint64_t page_size;

    struct blocks small;
    region_vec large, mappings;
    VEC(struct moving) moving;
    int64_t reserved_bytes; // mapped, but not counted as heap
    int64_t read_at_ns;     // when the untouched pages were last measured
};

// Whether the allocation counts as heap, and so must be passed to live_heap_add. Otherwise it only reserves
// address space or is ignored, and the caller need do no more.
bool live_heap_admit(struct live_heap *heap, const struct wire_allocation *allocation);
void live_heap_add(struct live_heap *heap, const struct wire_allocation *allocation, uint32_t cohort);
void live_heap_take_free(struct live_heap *heap, const struct wire_free *freed);
// `blocks` are copies of its large blocks and mappings, with what was untouched of each at about that time.
void live_heap_take_reading(struct live_heap *heap, const region_vec *blocks, int64_t time_ns);
void live_heap_fini(struct live_heap *heap);
