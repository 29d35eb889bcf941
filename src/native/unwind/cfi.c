#include "native/unwind/cfi.h"

#include <dwarf.h>

#include "common/base/cleanup.h"

enum { CONSTANT = 254, DEEPEST = 8 };

// `base + offset`, or with `loaded` the word there plus `addend`.
struct term {
    int64_t offset, addend;
    int base;
    bool loaded;
};

static void add_constant(struct term *term, int64_t constant)
{
    int64_t *sum = term->loaded ? &term->addend : &term->offset;
    *sum = (int64_t)((uint64_t)*sum + (uint64_t)constant);
}

static bool combine(uint8_t operation, struct term *left, const struct term *right)
{
    if (right->base != CONSTANT)
        return false;
    if (operation == DW_OP_plus || operation == DW_OP_minus) {
        add_constant(left, operation == DW_OP_plus ? right->offset : (int64_t) - (uint64_t)right->offset);
        return true;
    }
    if (operation == DW_OP_and)
        left->offset &= right->offset;
    else if (operation == DW_OP_ge)
        left->offset = left->offset >= right->offset;
    else if (operation == DW_OP_shl)
        left->offset = (int64_t)((uint64_t)left->offset << (right->offset & 63));
    else
        return false;
    return left->base == CONSTANT;
}

static bool as_operand(const Dwarf_Op *op, uint64_t address, struct term *out)
{
    if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)
        *out = (struct term){.base = CONSTANT, .offset = op->atom - DW_OP_lit0};
    else if (op->atom >= DW_OP_const1u && op->atom <= DW_OP_consts)
        *out = (struct term){.base = CONSTANT, .offset = (int64_t)op->number};
    else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31)
        *out = (struct term){.base = op->atom - DW_OP_breg0, .offset = (int64_t)op->number};
    else if (op->atom == DW_OP_bregx && op->number < ARCH_REGISTERS)
        *out = (struct term){.base = (int)op->number, .offset = (int64_t)op->number2};
    else if (op->atom == DW_OP_call_frame_cfa)
        *out = (struct term){.base = UNWIND_FROM_CFA};
    else
        return false;
    // The PLT's expression asks where in its entry the pc is. A rule is for one address, and
    // loading keeps the low bits.
    if (out->base == ARCH_PC)
        *out = (struct term){.base = CONSTANT, .offset = (int64_t)(address + (uint64_t)out->offset)};
    return true;
}

static bool flatten(const Dwarf_Op *ops, size_t count, uint64_t address, struct term *out)
{
    struct term stack[DEEPEST];
    size_t depth = 0;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        struct term *top = depth ? &stack[depth - 1] : NULL;
        if (depth < DEEPEST && as_operand(op, address, &stack[depth]))
            depth++;
        else if (top && op->atom == DW_OP_plus_uconst)
            add_constant(top, (int64_t)op->number);
        else if (top && op->atom == DW_OP_deref && !top->loaded && top->base != CONSTANT)
            top->loaded = true;
        else if (depth >= 2 && combine(op->atom, &stack[depth - 2], top))
            depth--;
        else
            return false;
    }
    if (depth == 0)
        return false;
    *out = stack[depth - 1];
    return out->base != CONSTANT && out->offset == (int32_t)out->offset &&
           out->addend == (int32_t)out->addend;
}

// libdw gives a location: an address, unless it names a register or ends in DW_OP_stack_value.
static struct unwind_place place_of(const Dwarf_Op *ops, size_t count, uint64_t address)
{
    if (count == 1 && ops[0].atom == DW_OP_regx && ops[0].number < ARCH_REGISTERS)
        return (struct unwind_place){.base = (uint8_t)ops[0].number};
    bool is_value = ops[count - 1].atom == DW_OP_stack_value;
    struct term term;
    if (!flatten(ops, count - is_value, address, &term) || term.addend || (term.loaded && !is_value))
        return (struct unwind_place){.lost = true};
    return (struct unwind_place){
        .offset = (int32_t)term.offset, .base = (uint8_t)term.base, .load = term.loaded || !is_value};
}

bool unwind_rule_from_cfi(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *out)
{
    SCOPED(drop_memory) Dwarf_Frame *frame = NULL;
    Dwarf_Op *ops, room[3];
    size_t count;
    struct term cfa;
    bool signal_frame = false;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) != 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 ||
        !flatten(ops, count, address, &cfa) || cfa.base >= ARCH_REGISTERS)
        return false;
    int return_column = dwarf_frame_info(frame, NULL, NULL, &signal_frame);
    *out = (struct unwind_rule){
        .cfa = {.offset = (int32_t)cfa.offset, .base = (uint8_t)cfa.base, .load = cfa.loaded},
        .cfa_addend = (int32_t)cfa.addend,
        .signal_frame = signal_frame,
    };

    for (int target = 0; target < ARCH_REGISTERS; target++) {
        bool wanted =
            target == ARCH_PC || (target != ARCH_SP && (signal_frame || ARCH_CALLEE_SAVED >> target & 1));
        if (!wanted ||
            dwarf_frame_register(frame, target == ARCH_PC ? return_column : target, room, &ops, &count) != 0)
            continue;
        // libdw calls some callee-saved registers undefined when the CFI is silent about them, so
        // that counts as unchanged. An undefined return address marks the first frame of a thread.
        struct unwind_place place = {.base = ARCH_RETURN_ADDRESS};
        if (count)
            place = place_of(ops, count, address);
        else if (target != ARCH_PC)
            continue;
        else if (ops || !ARCH_HAS_LINK_REGISTER)
            out->outermost = true;
        place.target = (uint8_t)target;
        out->saved[out->saved_count++] = place;
    }
    return true;
}
