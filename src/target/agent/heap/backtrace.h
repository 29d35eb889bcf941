// Unwinds the calling thread's stack by the rules that the recorder has published.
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
    bool needs_fp;
};

// All zeros at first.
struct backtrace {
    size_t count;
    uint64_t stack_high;
    uint32_t unloads;
    struct backtrace_frame frames[BACKTRACE_DEEPEST]; // from the root
};

struct backtrace_start {
    uint64_t pc, sp, fp;
    uint64_t stack_high; // all from `sp` to here can be read
    uint32_t unloads;
};

// Fails at an address without a rule, and then keeps what it can for the next time.
bool backtrace_update(struct backtrace *trace, struct wire_rules rules, const struct backtrace_start *start);
