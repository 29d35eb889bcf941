// decode.h for x86-64. It runs the code symbolically: each register is a formula in the registers at the
// start.
#include <Zydis/Zydis.h>
#include <string.h>

#include "common/base/cleanup.h"
#include "common/base/idmap.h"
#include "common/base/numbers.h"
#include "common/base/vec.h"
#include "native/unwind/decode.h"

enum { GENERAL_REGISTERS = 16, MOST_LOADS = 2, MOST_STORES = 24, MOST_INSTRUCTIONS = 20000, WORD = 8 };

// A value in terms of the state at the starting address: a base plus offsets[0], and then `loads`
// times the word at that address plus the next offset. A base is a register's first value, or from
// GENERAL_REGISTERS up some value that nothing is known about.
struct value {
    uint32_t base;
    int32_t loads;
    int32_t offsets[MOST_LOADS + 1];
};

struct path {
    uint64_t address;
    struct value registers[GENERAL_REGISTERS];
    struct {
        struct value address, content;
    } stores[MOST_STORES];
    int store_count;
    uint32_t unknowns;
    bool has_called;
    struct value sp_at_call;
};

struct instruction {
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const struct code_reader *reader, uint64_t address, struct instruction *out)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    size_t size = reader->read(reader, address, bytes, sizeof bytes);
    return size && ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &out->decoded, out->operands));
}

// The DWARF number of a general register or of a part of one; else -1.
static int number_of(ZydisRegister part)
{
    static const int numbers[GENERAL_REGISTERS] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);
    if (whole < ZYDIS_REGISTER_RAX || whole > ZYDIS_REGISTER_R15)
        return -1;
    return numbers[whole - ZYDIS_REGISTER_RAX];
}

static struct value unknown(struct path *path)
{
    return (struct value){.base = GENERAL_REGISTERS + path->unknowns++};
}

static struct value plus(struct value value, int64_t constant)
{
    value.offsets[value.loads] =
        (int32_t)((uint64_t)(int64_t)value.offsets[value.loads] + (uint64_t)constant);
    return value;
}

// True if the two differ only by a constant.
static bool is_near(const struct value *a, const struct value *b)
{
    return a->base == b->base && a->loads == b->loads &&
           memcmp(a->offsets, b->offsets, (size_t)a->loads * sizeof a->offsets[0]) == 0;
}

static int find_store(const struct path *path, const struct value *address)
{
    for (int i = 0; i < path->store_count; i++)
        if (memcmp(&path->stores[i].address, address, sizeof *address) == 0)
            return i;
    return -1;
}

static struct value load(struct path *path, struct value address)
{
    int store = find_store(path, &address);
    if (store >= 0)
        return path->stores[store].content;
    if (address.loads == MOST_LOADS || address.base >= GENERAL_REGISTERS)
        return unknown(path);
    address.loads++;
    return address;
}

static void store(struct path *path, struct value address, struct value content)
{
    // Only copies of the stack pointer and of callee-saved registers are worth remembering.
    bool is_unchanged_register = content.base < GENERAL_REGISTERS && !content.loads && !content.offsets[0];
    bool matters =
        content.base == ARCH_SP || (is_unchanged_register && ARCH_CALLEE_SAVED >> content.base & 1);
    int index = find_store(path, &address);
    if (index < 0 && matters && path->store_count < MOST_STORES)
        index = path->store_count++;
    if (index >= 0) {
        path->stores[index].address = address;
        path->stores[index].content = content;
    }
}

static struct value address_of(struct path *path, const ZydisDecodedOperand *operand)
{
    int base = number_of(operand->mem.base);
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE || operand->mem.segment == ZYDIS_REGISTER_FS)
        return unknown(path);
    return plus(path->registers[base], operand->mem.disp.value);
}

static struct value read_operand(struct path *path, const ZydisDecodedOperand *operand)
{
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return load(path, address_of(path, operand));
    if (operand->size == 64 && operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        number_of(operand->reg.value) >= 0)
        return path->registers[number_of(operand->reg.value)];
    return unknown(path);
}

static void write_operand(struct path *path, const ZydisDecodedOperand *operand, struct value value)
{
    if (operand->size != 64)
        value = unknown(path);
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        store(path, address_of(path, operand), value);
    else if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && number_of(operand->reg.value) >= 0)
        path->registers[number_of(operand->reg.value)] = value;
}

static struct value pop(struct path *path)
{
    struct value top = load(path, path->registers[ARCH_SP]);
    path->registers[ARCH_SP] = plus(path->registers[ARCH_SP], WORD);
    return top;
}

static void push(struct path *path, struct value value)
{
    path->registers[ARCH_SP] = plus(path->registers[ARCH_SP], -WORD);
    store(path, path->registers[ARCH_SP], value);
}

static void execute(struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0], *from = &instruction->operands[1];
    switch (instruction->decoded.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        push(path, read_operand(path, to));
        return;
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(path, unknown(path));
        return;
    case ZYDIS_MNEMONIC_POP:
        write_operand(path, to, pop(path));
        return;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(path);
        return;
    case ZYDIS_MNEMONIC_LEAVE:
        path->registers[ARCH_SP] = path->registers[ARCH_FP];
        path->registers[ARCH_FP] = pop(path);
        return;
    case ZYDIS_MNEMONIC_MOV:
        write_operand(path, to, read_operand(path, from));
        return;
    case ZYDIS_MNEMONIC_LEA:
        write_operand(path, to, address_of(path, from));
        return;
    case ZYDIS_MNEMONIC_CALL:
        for (int i = 0; i < GENERAL_REGISTERS; i++)
            if (i != ARCH_SP && !(ARCH_CALLEE_SAVED >> i & 1))
                path->registers[i] = unknown(path);
        return;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            int64_t step =
                instruction->decoded.mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s;
            write_operand(path, to, plus(read_operand(path, to), step));
            return;
        }
        break;
    default:
        break;
    }
    for (int i = 0; i < instruction->decoded.operand_count; i++)
        if (instruction->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
            write_operand(path, &instruction->operands[i], unknown(path));
}

static struct unwind_place place_of(const struct value *value, const struct value *cfa, int target)
{
    struct unwind_place place = {.target = (uint8_t)target, .lost = true};
    if (value->base >= GENERAL_REGISTERS || (value->loads && value->offsets[value->loads]))
        return place;
    struct value address = *value;
    address.loads -= value->loads > 0;
    if (value->loads && is_near(&address, cfa)) {
        struct value from_cfa = plus(address, -(int64_t)cfa->offsets[cfa->loads]);
        return (struct unwind_place){.offset = from_cfa.offsets[address.loads],
                                     .target = place.target,
                                     .base = UNWIND_FROM_CFA,
                                     .load = true};
    }
    if (!address.loads)
        return (struct unwind_place){.offset = value->offsets[0],
                                     .target = place.target,
                                     .base = (uint8_t)value->base,
                                     .load = value->loads > 0};
    return place;
}

static bool make_rule(struct path *path, struct unwind_rule *out)
{
    struct value return_address = pop(path);
    const struct value *cfa = &path->registers[ARCH_SP];
    if (cfa->base >= GENERAL_REGISTERS || cfa->loads > 1)
        return false;
    *out = (struct unwind_rule){
        .cfa = {.offset = cfa->offsets[0], .base = (uint8_t)cfa->base, .load = (uint8_t)cfa->loads},
        .cfa_addend = cfa->loads ? cfa->offsets[1] : 0,
        .saved = {place_of(&return_address, cfa, ARCH_PC)},
        .saved_count = 1,
    };
    for (int i = 0; i < GENERAL_REGISTERS; i++) {
        const struct value *value = &path->registers[i];
        bool has_changed = value->base != (uint32_t)i || value->loads || value->offsets[0];
        if (ARCH_CALLEE_SAVED >> i & 1 && has_changed)
            out->saved[out->saved_count++] = place_of(value, cfa, i);
    }
    return !out->saved[0].lost;
}

// Where a direct jump leads; else 0.
static uint64_t jump_target(const struct instruction *instruction, uint64_t address)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    if (operand->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return 0;
    return address + instruction->decoded.length + (uint64_t)operand->imm.value.s;
}

static bool leaves_the_function(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    bool jumps_through_got = instruction->decoded.mnemonic == ZYDIS_MNEMONIC_JMP &&
                             operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
                             operand->mem.base == ZYDIS_REGISTER_RIP;
    return instruction->decoded.mnemonic == ZYDIS_MNEMONIC_RET || jumps_through_got;
}

static bool is_dead_end(const struct instruction *instruction)
{
    ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
    return mnemonic == ZYDIS_MNEMONIC_UD2 || mnemonic == ZYDIS_MNEMONIC_INT3 ||
           mnemonic == ZYDIS_MNEMONIC_HLT;
}

// After a call that never returns comes some other function, whose own return then seems to be made
// with the stack as it was at that call.
static bool ran_into_next_function(const struct path *path)
{
    return path->has_called &&
           memcmp(&path->sp_at_call, &path->registers[ARCH_SP], sizeof path->sp_at_call) == 0;
}

struct search {
    const struct code_reader *reader;
    struct idmap visited;
    VEC(struct path) branches; // the side of each branch that is still to be followed
    VEC(struct path) calls;    // paths that have reached a call; any call may be one that never returns
};

// Follows one path until it ends or makes a call.
static bool follow(struct search *search, struct path *path, struct unwind_rule *out)
{
    struct instruction instruction;
    while (search->visited.count < MOST_INSTRUCTIONS && !idmap_get(&search->visited, path->address) &&
           decode(search->reader, path->address, &instruction) && !is_dead_end(&instruction)) {
        if (leaves_the_function(&instruction))
            return !ran_into_next_function(path) && make_rule(path, out);
        idmap_put(&search->visited, path->address, 1);
        uint64_t target = jump_target(&instruction, path->address);
        uint64_t next = path->address + instruction.decoded.length;
        execute(path, &instruction);
        path->address = next;
        switch (instruction.decoded.meta.category) {
        case ZYDIS_CATEGORY_UNCOND_BR:
            path->address = target;
            break;
        case ZYDIS_CATEGORY_COND_BR: // the side further on is nearer the return
            path->address = MIN(next, target);
            vec_push(&search->branches, *path);
            path->address = MAX(next, target);
            break;
        case ZYDIS_CATEGORY_CALL:
            path->has_called = true;
            path->sp_at_call = path->registers[ARCH_SP];
            vec_push(&search->calls, *path);
            return false;
        default:
            break;
        }
    }
    return false;
}

static void search_fini(struct search *search)
{
    idmap_fini(&search->visited);
    vec_fini(&search->branches);
    vec_fini(&search->calls);
}

bool unwind_rule_from_code(const struct code_reader *reader, uint64_t address, struct unwind_rule *out)
{
    SCOPED(search_fini) struct search search = {.reader = reader};
    struct path path = {.address = address};
    for (int i = 0; i < GENERAL_REGISTERS; i++)
        path.registers[i].base = (uint32_t)i;
    for (size_t calls_passed = 0; !follow(&search, &path, out);) {
        if (search.branches.count)
            path = search.branches.at[--search.branches.count];
        else if (calls_passed < search.calls.count)
            path = search.calls.at[calls_passed++];
        else
            return false;
    }
    return true;
}

uint64_t unwind_find_cold_part(const struct code_reader *reader, uint64_t start, uint64_t end)
{
    struct instruction instruction;
    for (uint64_t address = start; address < end && decode(reader, address, &instruction);
         address += instruction.decoded.length) {
        uint64_t target = instruction.decoded.meta.category == ZYDIS_CATEGORY_COND_BR
                              ? jump_target(&instruction, address)
                              : 0;
        if (target && (target < start || target >= end))
            return target;
    }
    return 0;
}
