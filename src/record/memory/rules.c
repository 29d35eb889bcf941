#include "record/memory/rules.h"

static union wire_rule simplify(const struct unwind_rule *rule)
{
    const union wire_rule none = {.bits = 0};
    if (!rule || rule->signal_frame || rule->cfa.load || rule->cfa_addend ||
        (rule->cfa.base != ARCH_SP && rule->cfa.base != ARCH_FP))
        return none;
    union wire_rule simple = {.kind = rule->cfa.base == ARCH_SP ? WIRE_RULE_FROM_SP : WIRE_RULE_FROM_FP,
                              .frame_size = rule->cfa.offset};
    for (const struct unwind_place *place = rule->saved; place < rule->saved + rule->saved_count; place++) {
        if (place->target != ARCH_PC && place->target != ARCH_FP)
            continue;
        if (place->lost || place->base != UNWIND_FROM_CFA || !place->load || !place->offset ||
            place->offset != (int16_t)place->offset)
            return none;
        if (place->target == ARCH_PC)
            simple.return_address_at = place->offset;
        else
            simple.frame_pointer_at = place->offset;
    }
    return simple.return_address_at && simple.frame_size == rule->cfa.offset ? simple : none;
}

// Takes a free slot or one from before a dlclose, and failing that any. The top bits of a key count the
// dlcloses.
static void put(struct wire_rules table, uint64_t key, union wire_rule rule)
{
    struct wire_rule_slot *chosen = wire_rule_slot(table, key, key % WIRE_RULE_PROBES);
    for (uint64_t probe = WIRE_RULE_PROBES; probe-- > 0;) {
        struct wire_rule_slot *slot = wire_rule_slot(table, key, probe);
        uint64_t slot_key = slot->key;
        if (!slot_key || slot_key >> 48 != key >> 48)
            chosen = slot;
    }
    chosen->key = 0;
    chosen->bits = rule.bits;
    chosen->key = key;
}

void rules_publish(struct wire_rules table, const struct native_stack *stack, uint32_t unloads)
{
    vec_each (frame, &stack->frames) {
        uint64_t key = wire_rule_key(frame->pc, unloads);
        if (!frame->library || wire_rule_find(table, key).bits)
            continue;
        bool is_outermost = stack->whole && frame == stack->frames.at + stack->frames.count - 1;
        union wire_rule rule =
            is_outermost ? (union wire_rule){.kind = WIRE_RULE_OUTERMOST} : simplify(frame->rule);
        if (rule.bits)
            put(table, key, rule);
    }
}
