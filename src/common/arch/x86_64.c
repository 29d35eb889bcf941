// arch.h for x86-64.
#include <setjmp.h>
#include <signal.h>
#include <ucontext.h>

#include "common/arch/arch.h"

void arch_capture(const void *context, struct arch_registers *out)
{
    static const uint8_t slots[ARCH_REGISTERS] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP,
    };
    const ucontext_t *interrupted = context;
    for (int i = 0; i < ARCH_REGISTERS; i++)
        out->value[i] = (uint64_t)interrupted->uc_mcontext.gregs[slots[i]];
}

// The length of `ff /2`, given its ModRM byte and the byte after that.
static int indirect_call_length(uint8_t modrm, uint8_t sib)
{
    int mode = modrm >> 6, base = modrm & 7;
    if (mode == 3)
        return 2;
    int length = base == 4 ? 3 : 2;
    if (mode == 0)
        return length + (base == 5 || (base == 4 && (sib & 7) == 5) ? 4 : 0);
    return length + (mode == 1 ? 1 : 4);
}

bool arch_ends_in_call(const uint8_t code[ARCH_LONGEST_CALL])
{
    const uint8_t *end = code + ARCH_LONGEST_CALL;
    if (end[-5] == 0xe8)
        return true;
    for (int length = 2; length <= 7; length++) {
        const uint8_t *start = end - length;
        if (start[0] == 0xff && (start[1] & 0x38) == 0x10 &&
            indirect_call_length(start[1], length > 2 ? start[2] : 0) == length)
            return true;
    }
    return false;
}

bool arch_ends_in_system_call(const uint8_t code[ARCH_LONGEST_CALL])
{
    return code[ARCH_LONGEST_CALL - 2] == 0x0f && code[ARCH_LONGEST_CALL - 1] == 0x05;
}

bool arch_follows_unblocking(const struct arch_registers *registers, const uint8_t code[ARCH_LONGEST_CALL])
{
    // The result has overwritten the system call's number, so the call is recognised by its arguments.
    enum { RAX = 0, RSI = 4, RDI = 5, R10 = 10 };
    const uint64_t *value = registers->value;
    return arch_ends_in_system_call(code) && value[RAX] == 0 && value[RSI] != 0 &&
           value[R10] == sizeof(uint64_t) && (value[RDI] == SIG_UNBLOCK || value[RDI] == SIG_SETMASK);
}

long arch_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long fourth __asm__("r10") = d, fifth __asm__("r8") = e, sixth __asm__("r9") = f;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(a), "S"(b), "d"(c), "r"(fourth), "r"(fifth), "r"(sixth)
                     : "rcx", "r11", "memory");
    return number;
}

__asm__(".pushsection .text\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, %function\n"
        ".p2align 4\n"
        "arch_call_on_stack:\n"
        ".cfi_startproc\n"
        "push %rbp\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp\n"
        ".cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp\n"
        "call *%rsi\n"
        "leave\n"
        ".cfi_def_cfa %rsp, 8\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size arch_call_on_stack, . - arch_call_on_stack\n"
        ".popsection\n");

// glibc XORs the stack pointer in a jmp_buf with a random key, and rotates it.
static uint64_t mangled_stack_pointer(const void *buffer)
{
    enum { STACK_WORD = 6, ROTATION = 17 };
    uint64_t word = ((const uint64_t *)buffer)[STACK_WORD];
    return word >> ROTATION | word << (64 - ROTATION);
}

// A jmp_buf of our own, whose stack pointer is known, reveals the key.
uint64_t arch_stack_after_jump(const void *buffer)
{
    jmp_buf own;
    uint64_t own_stack;
    (void)_setjmp(own);
    __asm__ volatile("mov %%rsp, %0" : "=r"(own_stack) : : "memory");
    return mangled_stack_pointer(buffer) ^ mangled_stack_pointer(own) ^ own_stack;
}

bool arch_has_spin_hint(const uint8_t *code, size_t size)
{
    for (size_t i = 1; i < size; i++)
        if (code[i - 1] == 0xf3 && code[i] == 0x90) // pause
            return true;
    return false;
}
