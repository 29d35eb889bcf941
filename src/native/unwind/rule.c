#include "native/unwind/rule.h"

#include <string.h>

static bool load(const struct unwind_stack *stack, uint64_t address, uint64_t *out)
{
    uint64_t offset = address - stack->address;
    if (offset >= stack->size || stack->size - offset < sizeof *out)
        return false;
    memcpy(out, stack->bytes + offset, sizeof *out);
    return true;
}

static void set(struct unwind_state *state, unsigned number, uint64_t value)
{
    state->registers.value[number] = number == ARCH_PC ? value & ARCH_CODE_ADDRESS_BITS : value;
    state->known |= UINT64_C(1) << number;
}

static bool evaluate(const struct unwind_place *place, const struct unwind_stack *stack,
                     const struct unwind_state *frame, uint64_t cfa, uint64_t *out)
{
    if (place->lost || (place->base != UNWIND_FROM_CFA && !unwind_knows(frame, place->base)))
        return false;
    uint64_t base = place->base == UNWIND_FROM_CFA ? cfa : frame->registers.value[place->base];
    *out = base + (uint64_t)(int64_t)place->offset;
    return !place->load || load(stack, *out, out);
}

static bool find_cfa(const struct unwind_rule *rule, const struct unwind_stack *stack,
                     const struct unwind_state *frame, uint64_t *cfa)
{
    if (evaluate(&rule->cfa, stack, frame, 0, cfa)) {
        *cfa += (uint64_t)(int64_t)rule->cfa_addend;
        return true;
    }
    // The frame pointer points to where the rule says that the caller's was saved.
    for (unsigned i = 0; ARCH_HAS_LINK_REGISTER && i < rule->saved_count; i++) {
        const struct unwind_place *place = &rule->saved[i];
        if (place->target == ARCH_FP && place->base == UNWIND_FROM_CFA && place->load &&
            unwind_knows(frame, ARCH_FP)) {
            *cfa = frame->registers.value[ARCH_FP] - (uint64_t)(int64_t)place->offset;
            return true;
        }
    }
    return false;
}

bool unwind_step(const struct unwind_rule *rule, const struct unwind_stack *stack,
                 const struct unwind_state *frame, struct unwind_state *caller)
{
    uint64_t cfa, value;
    if (rule->outermost || !find_cfa(rule, stack, frame, &cfa))
        return false;
    *caller = *frame;
    caller->known &= ARCH_CALLEE_SAVED;
    set(caller, ARCH_SP, cfa);
    for (unsigned i = 0; i < rule->saved_count; i++) {
        const struct unwind_place *place = &rule->saved[i];
        if (evaluate(place, stack, frame, cfa, &value))
            set(caller, place->target, value);
        else
            caller->known &= ~(UINT64_C(1) << place->target);
    }
    return unwind_knows(caller, ARCH_PC);
}

bool unwind_step_by_frame_pointer(const struct unwind_stack *stack, const struct unwind_state *frame,
                                  struct unwind_state *caller)
{
    uint64_t record = frame->registers.value[ARCH_FP], previous, return_address;
    if (!unwind_knows(frame, ARCH_FP) || record % 8 || record < frame->registers.value[ARCH_SP] ||
        !load(stack, record, &previous) || !load(stack, record + 8, &return_address))
        return false;
    caller->known = 0;
    set(caller, ARCH_FP, previous);
    set(caller, ARCH_PC, return_address);
    set(caller, ARCH_SP, record + 16);
    if (ARCH_HAS_LINK_REGISTER) // there the record need not be at the top of its frame
        caller->known &= ~(UINT64_C(1) << ARCH_SP);
    return true;
}

bool unwind_step_by_link_register(const struct unwind_state *frame, struct unwind_state *caller)
{
    if (!ARCH_HAS_LINK_REGISTER || !unwind_knows(frame, ARCH_RETURN_ADDRESS))
        return false;
    *caller = *frame;
    caller->known &= UINT64_C(1) << ARCH_FP;
    set(caller, ARCH_PC, frame->registers.value[ARCH_RETURN_ADDRESS]);
    return true;
}
