// How allocations travel from the agent (plait's library inside the profiled program) to the recorder (the
// plait process that writes the result), and unwinding rules the other way.
//
// An allocation is sent after its block has been obtained, and a free before the block is given back. All go
// through the process's one ring buffer, so the records about an address are in their true order.
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/wire/ranges.h"

enum { WIRE_EXACT = 1 }; // the sampling interval at which every allocation is sent
// Of a block of this size or more, plait finds out which pages are in use.
enum { WIRE_LARGE_BLOCK = 1 << 20 };

enum wire_source {
    WIRE_FROM_ALLOCATOR, // sampled, unless it is as large as the interval
    WIRE_FROM_MAPPING,
    WIRE_FROM_RESERVATION, // address space that is not meant to be used yet
    WIRE_FROM_REMAPPING,   // mremap: the same source as the mapping that the thread is moving
    WIRE_FROM_ARENA,       // a reservation whose pages are counted as they are touched; see arenas.h
};

static inline bool wire_source_is_reserved(enum wire_source source)
{
    return source == WIRE_FROM_RESERVATION || source == WIRE_FROM_ARENA;
}

// The record WIRE_ALLOCATION. A stack is sent only once: in a WIRE_NEW_ALLOCATION a wire_sample with the
// stack follows, and `stack_key` stands for that stack from then on. The key 0 stands for none.
struct wire_allocation {
    uint64_t ticks, address; // `ticks` is the time, on the clock that also times NVTX ranges
    uint64_t size : 56, source : 8;
    uint64_t stack_key, python_context;
    int32_t tid;             // 0 on a thread that the agent does not know
    struct wire_place place; // how far the thread's log of NVTX pushes and pops had got
};

// realloc and mremap may free the old address during the call, and may also fail. So they send one of the
// MOVING kinds before the call, and WIRE_MOVED or WIRE_NOT_MOVED after it.
enum wire_free_kind {
    WIRE_FREED,
    WIRE_UNMAPPED,
    WIRE_MOVING_BLOCK,
    WIRE_MOVING_MAPPING,
    WIRE_MOVED,
    WIRE_NOT_MOVED,
    // Comes before a large block is freed; the size is that of its pages that were never touched.
    WIRE_MEASURED,
};

struct wire_free {
    uint64_t ticks, address;
    uint64_t size; // of a mapping
    int32_t tid;   // of a move
    uint32_t free_kind;
};

// If the agent has unwound a sample's stack itself (WIRE_UNWOUND), these replace the stack's bytes, leaf
// first.
struct wire_frame {
    uint64_t pc, sp;
};

// The common shape of an unwinding rule: the caller's stack pointer is one of two registers plus a
// constant, and the return address and the caller's frame pointer are stored near it.
union wire_rule {
    struct {
        int64_t kind : 4, frame_size : 28;
        int64_t return_address_at : 16;
        int64_t frame_pointer_at : 16; // 0 if it is unchanged
    };
    uint64_t bits;
};

enum wire_rule_kind { WIRE_RULE_UNKNOWN, WIRE_RULE_FROM_SP, WIRE_RULE_FROM_FP, WIRE_RULE_OUTERMOST };

// A hash table of rules in shared memory, which only the recorder writes. An address has another key after
// each dlclose.
struct wire_rules {
    struct wire_rule_slot {
        _Atomic uint64_t key, bits;
    } * slots;
    uint64_t mask;
};

enum { WIRE_RULE_PROBES = 8 };

static inline uint64_t wire_rule_key(uint64_t pc, uint32_t unloads)
{
    return pc ^ (uint64_t)unloads << 48;
}

static inline struct wire_rule_slot *wire_rule_slot(struct wire_rules rules, uint64_t key, uint64_t probe)
{
    return &rules.slots[((key * UINT64_C(0x9e3779b97f4a7c15) >> 40) + probe) & rules.mask];
}

static inline union wire_rule wire_rule_find(struct wire_rules rules, uint64_t key)
{
    for (uint64_t probe = 0; probe < WIRE_RULE_PROBES; probe++) {
        struct wire_rule_slot *slot = wire_rule_slot(rules, key, probe);
        if (atomic_load_explicit(&slot->key, memory_order_acquire) == key) {
            union wire_rule rule = {.bits = atomic_load_explicit(&slot->bits, memory_order_acquire)};
            if (atomic_load_explicit(&slot->key, memory_order_relaxed) == key)
                return rule;
        }
    }
    return (union wire_rule){.bits = 0};
}
