// instruction.h for x86-64, on the Zydis decoder.
#include <Zydis/Zydis.h>
#include <string.h>

#include "common/base/numbers.h"
#include "native/instructions/instruction.h"

static bool has_any(const char *name, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(name, parts[i]))
            return true;
    return false;
}

static bool is_wide(ZydisRegister name)
{
    ZydisRegisterClass class = ZydisRegisterGetClass(name);
    return class == ZYDIS_REGCLASS_XMM || class == ZYDIS_REGCLASS_YMM || class == ZYDIS_REGCLASS_ZMM ||
           class == ZYDIS_REGCLASS_TMM;
}

// Scalar code uses the vector registers too. It also copies and clears them whole, and sets signs by masks.
static void classify(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                     struct instruction *out)
{
    static const char *const arithmetic[] = {"add", "sub", "mul", "div",  "sqrt",  "min",     "max",
                                             "rcp", "dp",  "cmp", "comi", "round", "rndscale"};
    static const char *const scalars[] = {"ss", "sd", "sh"}, *const bitwise[] = {"and", "or", "blendv"};
    const char *name = ZydisMnemonicGetString(decoded->mnemonic);
    bool uses_wide = false, only_xmm = true, uses_memory = false, is_part = false;
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count_visible;
         operand++) {
        bool is_register = operand->type == ZYDIS_OPERAND_TYPE_REGISTER;
        uses_wide |= is_register && is_wide(operand->reg.value);
        only_xmm &= operand->size <= 128;
        uses_memory |= operand->type == ZYDIS_OPERAND_TYPE_MEMORY;
        is_part |= operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->size < 128;
    }
    bool is_x87 = decoded->meta.category == ZYDIS_CATEGORY_X87_ALU;
    if (!name || (!uses_wide && !is_x87))
        return;
    name += *name == 'v';
    bool converts = strncmp(name, "cvt", 3) == 0, moves = strncmp(name, "mov", 3) == 0;
    // The name of a scalar instruction ends in its type; that of a conversion may have it anywhere.
    const char *type = converts ? name : name + strlen(name) - 2;
    bool has_scalar_type =
        *name != 'p' && !strstr(name, "broadcast") && has_any(type, scalars, COUNT_OF(scalars));
    out->is_scalar_float = is_x87 || has_scalar_type;
    bool is_used_by_scalar_code = moves ? !uses_memory || is_part : has_any(name, bitwise, COUNT_OF(bitwise));
    bool is_neutral = only_xmm && is_used_by_scalar_code;
    out->is_vector = !out->is_scalar_float && !is_neutral;
    out->computes = has_any(name, arithmetic, COUNT_OF(arithmetic));
}

bool instruction_decode(const uint8_t *code, size_t size, struct instruction *out)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)))
        return false;
    *out = (struct instruction){.size = decoded.length};
    ZydisInstructionCategory category = decoded.meta.category;
    bool branches = category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR;
    if (branches && decoded.operand_count_visible && operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        out->flow = category == ZYDIS_CATEGORY_COND_BR ? BRANCHES : JUMPS;
        out->distance = decoded.length + operands[0].imm.value.s;
    } else if (branches || category == ZYDIS_CATEGORY_RET || category == ZYDIS_CATEGORY_INTERRUPT ||
               decoded.mnemonic == ZYDIS_MNEMONIC_UD2) {
        out->flow = LEAVES;
    } else {
        classify(&decoded, operands, out);
    }
    return true;
}

bool instruction_find_far_branch(const uint8_t *code, size_t size, size_t *offset, struct far_branch *out)
{
    enum { CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb, TWO_BYTE_OPCODE = 0x0f, CONDITIONAL_JUMPS = 0x80 };
    for (size_t at = *offset; at + 1 < size; at++) {
        if (code[at] == SHORT_JUMP) {
            *out = (struct far_branch){at, (int64_t)at + 2 + (int8_t)code[at + 1], .is_doubtful = true};
            *offset = at + 1;
            return true;
        }
        bool is_conditional = code[at] == TWO_BYTE_OPCODE && (code[at + 1] & 0xf0) == CONDITIONAL_JUMPS;
        int32_t distance;
        size_t end = at + (is_conditional ? 2 : 1) + sizeof distance;
        if ((code[at] == CALL || code[at] == JUMP || is_conditional) && end <= size) {
            memcpy(&distance, code + end - sizeof distance, sizeof distance);
            *out = (struct far_branch){at, (int64_t)end + distance, .is_call = code[at] == CALL};
            *offset = at + 1;
            return true;
        }
    }
    return false;
}
