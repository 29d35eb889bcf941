#include "common/cpython/bytecode.h"

#include "common/base/numbers.h"
#include "common/cpython/traits.h"

enum opcode_kind {
    OPCODE_OTHER,
    OPCODE_UNARY,
    OPCODE_BINARY,
    OPCODE_BINARY_BY_ARGUMENT,
    OPCODE_COMPARISON,
    OPCODE_INVERTING,
    OPCODE_INVERTED_BY_ARGUMENT, // `is` and `in`
    OPCODE_CALLING_EXIT,
    OPCODE_HIDING, // it stands in the place of another
};

enum { OPCODE_COUNT = 256, SYMBOL_ROOM = 4 };

// The last three go by the generic opcode.
struct cpython_opcodes {
    uint32_t minor;
    uint8_t generic[OPCODE_COUNT]; // 0 for an opcode that is generic itself
    uint8_t cache_units[OPCODE_COUNT];
    uint8_t kinds[OPCODE_COUNT];
    char symbols[OPCODE_COUNT][SYMBOL_ROOM];
};

static const struct cpython_opcodes versions[] = {
#include "common/cpython/opcodes.inc"
};

// By the argument of BINARY_OP, and by that of COMPARE_OP.
static const char binary_symbols[][SYMBOL_ROOM] = {
    "+",  "&",  "//",  "<<",  "@",  "*",  "%",  "|",  "**",  ">>",  "-",  "/",  "^",
    "+=", "&=", "//=", "<<=", "@=", "*=", "%=", "|=", "**=", ">>=", "-=", "/=", "^=",
};
static const char comparison_symbols[][SYMBOL_ROOM] = {"<", "<=", "==", "!=", ">", ">="};

const struct cpython_opcodes *cpython_opcodes_find(uint32_t minor)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].minor == minor)
            return &versions[i];
    return NULL;
}

static void decode_comparison(uint32_t minor, struct cpython_instruction *out)
{
    enum { NOT_IN = 7, IS_NOT = 9 }; // up to 3.8 these are comparisons too
    unsigned mask_bits = cpython_has_trait(minor, CPYTHON_HAS_COMPARISON_MASKS) ? 4 : 0;
    unsigned flag_bits = cpython_has_trait(minor, CPYTHON_HAS_COMPARISON_FLAG) ? 1 : 0;
    unsigned comparison = out->argument >> (mask_bits + flag_bits);
    out->symbol = comparison < COUNT_OF(comparison_symbols) ? comparison_symbols[comparison] : NULL;
    out->inverts = comparison == NOT_IN || comparison == IS_NOT;
}

bool cpython_decode_instruction(const struct cpython_opcodes *opcodes, const uint8_t unit[CPYTHON_CODE_UNIT],
                                struct cpython_instruction *out)
{
    uint8_t opcode = opcodes->generic[unit[0]] ? opcodes->generic[unit[0]] : unit[0];
    enum opcode_kind kind = opcodes->kinds[opcode];
    *out = (struct cpython_instruction){
        .opcode = opcode,
        .argument = unit[1],
        .size = (opcodes->cache_units[opcode] + (size_t)1) * CPYTHON_CODE_UNIT,
        .is_unary = kind == OPCODE_UNARY,
        .inverts = kind == OPCODE_INVERTING || (kind == OPCODE_INVERTED_BY_ARGUMENT && unit[1]),
        .calls_exit = kind == OPCODE_CALLING_EXIT,
    };
    if (kind == OPCODE_UNARY || kind == OPCODE_BINARY)
        out->symbol = opcodes->symbols[opcode];
    else if (kind == OPCODE_BINARY_BY_ARGUMENT && out->argument < COUNT_OF(binary_symbols))
        out->symbol = binary_symbols[out->argument];
    else if (kind == OPCODE_COMPARISON)
        decode_comparison(opcodes->minor, out);
    return kind != OPCODE_HIDING;
}
