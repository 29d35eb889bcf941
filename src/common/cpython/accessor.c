#include "common/cpython/accessor.h"

#include "common/arch/arch.h"

enum { LONGEST = 48, LONGEST_INSTRUCTION = 8 }; // in bytes: of the function, and of one instruction

// The state of a tiny emulator, which follows only loads and address arithmetic.
struct machine {
    struct cpython_memory *memory;
    uint64_t registers[32]; // 0 while unknown
    uint64_t loaded_from;
};

static bool load(struct machine *machine, unsigned target, uint64_t base, int64_t offset)
{
    machine->loaded_from = base + (uint64_t)offset;
    return base && machine->memory->read(machine->memory, CPYTHON_SHARED, machine->loaded_from,
                                         &machine->registers[target], sizeof(uint64_t));
}

// The length of an instruction that only sets up or tears down a stack frame, or is endbr64; else 0.
static size_t framing_on_x86_64(const uint8_t *code)
{
    if (code[0] == 0x55 || code[0] == 0x5d) // push and pop of rbp
        return 1;
    if (memcmp(code, "\x48\x89\xe5", 3) == 0) // mov %rsp,%rbp
        return 3;
    bool is_endbr64 = memcmp(code, "\xf3\x0f\x1e\xfa", 4) == 0;
    return is_endbr64 || memcmp(code, "\x48\x83\xec", 3) == 0 ? 4 : 0; // the second is sub $n,%rsp
}

// Runs a 64-bit mov from memory, or a lea, and returns its length; else 0.
static size_t move_on_x86_64(struct machine *machine, const uint8_t *code, uint64_t address)
{
    enum { MOV = 0x8b, LEA = 0x8d, WITH_INDEX = 4, FROM_RIP = 5 };
    // These are the three fields of the ModRM byte.
    unsigned mode = code[2] >> 6, target = code[2] >> 3 & 7, source = code[2] & 7;
    if (code[0] != 0x48 || (code[1] != MOV && code[1] != LEA) || mode == 3 || source == WITH_INDEX)
        return 0;
    bool from_rip = mode == 0 && source == FROM_RIP;
    size_t length = 3;
    int64_t offset = 0;
    if (from_rip || mode == 2) {
        offset = cpython_int_in(code, 3);
        length += sizeof(int32_t);
    } else if (mode == 1) {
        offset = (int64_t)(int8_t)code[3];
        length += sizeof(int8_t);
    }
    uint64_t base = from_rip ? address + length : machine->registers[source];
    if (code[1] == MOV)
        return load(machine, target, base, offset) ? length : 0;
    machine->registers[target] = base + (uint64_t)offset;
    return base ? length : 0;
}

// Whether the instruction is a return, a call or a jump.
static bool leaves_on_x86_64(const uint8_t *code)
{
    enum { RET = 0xc3, CALL = 0xe8, JUMP = 0xe9, SHORT_JUMP = 0xeb };
    bool is_through_memory = code[0] == 0xff && (code[1] == 0x15 || code[1] == 0x25);
    return code[0] == RET || code[0] == CALL || code[0] == JUMP || code[0] == SHORT_JUMP || is_through_memory;
}

uint64_t cpython_accessed_on_x86_64(struct cpython_memory *memory, uint64_t function)
{
    struct machine machine = {.memory = memory};
    uint8_t code[LONGEST + LONGEST_INSTRUCTION];
    if (!memory->read(memory, CPYTHON_SHARED, function, code, sizeof code))
        return 0;
    for (size_t at = 0, length = 1; length && at < LONGEST; at += length) {
        if (leaves_on_x86_64(code + at))
            return machine.loaded_from;
        length = framing_on_x86_64(code + at);
        if (!length)
            length = move_on_x86_64(&machine, code + at, function + at);
    }
    return 0;
}

static bool step_on_aarch64(struct machine *machine, uint32_t code, uint64_t address)
{
    enum { SP = 31 };
    unsigned target = code & 31, source = code >> 5 & 31;
    uint64_t base = machine->registers[source];
    int64_t immediate = code >> 10 & 0xfff;
    if ((code & 0x9f000000) == 0x90000000) { // adrp
        int64_t pages = (int64_t)((int32_t)(code << 8) >> 13) * 4 + (code >> 29 & 3);
        machine->registers[target] = (address & ~UINT64_C(0xfff)) + (uint64_t)pages * 4096;
        return true;
    }
    if ((code & 0xffc00000) == 0x91000000) { // add, which is also the mov that sets the frame pointer
        machine->registers[target] = base ? base + (uint64_t)immediate : 0;
        return true;
    }
    if ((code & 0xffc00000) == 0xf9400000) // ldr
        return load(machine, target, base, immediate * 8);
    bool is_hint = (code & 0xfffff01f) == 0xd503201f;                      // such as bti and paciasp
    return is_hint || ((code & 0xfe000000) == 0xa8000000 && source == SP); // stp and ldp
}

uint64_t cpython_accessed_on_aarch64(struct cpython_memory *memory, uint64_t function)
{
    struct machine machine = {.memory = memory};
    uint32_t code[LONGEST / sizeof(uint32_t)];
    if (!memory->read(memory, CPYTHON_SHARED, function, code, sizeof code))
        return 0;
    for (size_t i = 0; i < LONGEST / sizeof *code; i++) {
        if (code[i] == 0xd65f03c0 || (code[i] & 0x7c000000) == 0x14000000) // ret, b and bl
            return machine.loaded_from;
        if (!step_on_aarch64(&machine, code[i], function + i * sizeof *code))
            break;
    }
    return 0;
}

uint64_t cpython_accessed_variable(struct cpython_memory *memory, uint64_t function)
{
    if (ARCH_ELF_MACHINE == EM_X86_64)
        return cpython_accessed_on_x86_64(memory, function);
    return cpython_accessed_on_aarch64(memory, function);
}
