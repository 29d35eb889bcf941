// Unwinds the calling thread's stack for an allocation. It uses a table of "rules", which the recorder (the
// plait process) derives from unwind information and shares: each gives the frame's size and where the return
// address and the frame pointer are saved, for one code address.
//
// An allocation shares most of its stack with the previous one. The shared part is confirmed by checking that
// its return addresses are still in place. That takes a cycle or two a frame, whereas a step by a rule takes
// fifteen.
#pragma once
#include <stddef.h>

#include "common/wire/heap.h"

enum { BACKTRACE_DEEPEST = 8192 };

struct backtrace_frame {
    uint64_t pc, sp, fp;
    const uint64_t *caller_pc_at, *caller_fp_at; // the second is NULL unless a caller needs that value
    uint64_t hash;                               // of the addresses from the root to here
    bool needs_fp; // unwinding from here to the root depends on this frame's frame pointer
};

// All zeros at first.
struct backtrace {
    size_t count;
    uint64_t stack_high;
    uint32_t unloads; // how many libraries had been unloaded; a change voids the frames
    struct backtrace_frame frames[BACKTRACE_DEEPEST]; // from the root
};

struct backtrace_start {
    uint64_t pc, sp, fp;
    uint64_t stack_high; // all from `sp` to here can be read
    uint32_t unloads;
};

// Fails at an address without a rule, and then keeps what it can for the next time.
bool backtrace_update(struct backtrace *trace, struct wire_rules rules, const struct backtrace_start *start);
