// The blocks and mappings that one process holds. Each coming and going is entered in its ledger.
//
// A free of what it does not hold is ignored: that block is from before the recording, from a pause or from
// the parent of a fork, or another layer has reported it. A block at the address of a live one replaces it,
// since a library that is bound past the agent can free unseen.
#pragma once
#include "common/wire/heap.h"
#include "record/memory/blocks.h"
#include "record/memory/ledger.h"
#include "record/memory/regions.h"

// What a thread is moving, which is at no address until the call has ended.
struct moving {
    int32_t tid;
    bool is_mapping;
    struct region region;
};

// All zeros at first, but for the ledger's first two and the next two.
struct live_heap {
    struct ledger ledger;
    int64_t interval;
    uint64_t page_size;

    struct blocks small;
    region_vec large, mappings;
    VEC(struct moving) moving;
    int64_t reserved_bytes;
    int64_t read_at_ns; // of the last reading that was taken
};

// Whether that belongs to the heap. If not, it has been dealt with and needs no cohort.
bool live_heap_admit(struct live_heap *heap, const struct wire_allocation *allocation);
void live_heap_add(struct live_heap *heap, const struct wire_allocation *allocation, uint32_t cohort);
void live_heap_take_free(struct live_heap *heap, const struct wire_free *freed);
// `blocks` are copies of its large blocks and mappings, with what was untouched of each at about that time.
void live_heap_take_reading(struct live_heap *heap, const region_vec *blocks, int64_t time_ns);
void live_heap_fini(struct live_heap *heap);
