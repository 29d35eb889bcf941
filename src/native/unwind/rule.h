// An unwinding rule says how to get from a native frame's registers to its caller's. This applies such rules
// to a copy of a stack. A rule holds for one address, and comes from call frame information (CFI) or from the
// machine code. SIGNAL-SAFE.
#pragma once
#include <stddef.h>

#include "common/arch/arch.h"

// The CFA, or canonical frame address, is the caller's stack pointer.
enum { UNWIND_FROM_CFA = 255, UNWIND_MOST_SAVED = ARCH_REGISTERS };

// One register of the caller: `base + offset`, or with `load` the word at that address.
struct unwind_place {
    int32_t offset;
    uint8_t target; // a register
    uint8_t base;   // a register, or UNWIND_FROM_CFA
    uint8_t load;
    uint8_t lost; // its value cannot be recovered
};

// Has no padding, so that equal rules are equal bytes up to unwind_rule_size.
struct unwind_rule {
    struct unwind_place cfa; // the caller's stack pointer...
    int32_t cfa_addend;      // ...plus this, after any load
    uint8_t outermost;       // there is no caller
    uint8_t signal_frame;    // the caller was interrupted, and did not make a call
    uint16_t saved_count;
    struct unwind_place saved[UNWIND_MOST_SAVED]; // a callee-saved register not listed is unchanged
};

static inline size_t unwind_rule_size(const struct unwind_rule *rule)
{
    return offsetof(struct unwind_rule, saved) + rule->saved_count * sizeof rule->saved[0];
}

struct unwind_stack {
    uint64_t address;
    const unsigned char *bytes;
    size_t size;
};

struct unwind_state {
    struct arch_registers registers;
    uint64_t known; // a bit for each register
};

static inline bool unwind_knows(const struct unwind_state *state, unsigned number)
{
    return number < ARCH_REGISTERS && state->known >> number & 1;
}

// Fails if the rule needs a register that is not known, or memory outside `stack`.
bool unwind_step(const struct unwind_rule *rule, const struct unwind_stack *stack,
                 const struct unwind_state *frame, struct unwind_state *caller);

// These two guess the caller, for code without a rule. On aarch64 they leave the stack pointer unknown, until
// a frame with CFI and a frame record gives it back.
bool unwind_step_by_frame_pointer(const struct unwind_stack *stack, const struct unwind_state *frame,
                                  struct unwind_state *caller);
bool unwind_step_by_link_register(const struct unwind_state *frame, struct unwind_state *caller);
