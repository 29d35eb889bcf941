// arch.h for aarch64.
#include <setjmp.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "common/arch/arch.h"

void arch_capture(const void *context, struct arch_registers *out)
{
    const mcontext_t *interrupted = &((const ucontext_t *)context)->uc_mcontext;
    for (int i = 0; i < ARCH_SP; i++)
        out->value[i] = interrupted->regs[i];
    out->value[ARCH_SP] = interrupted->sp;
    out->value[ARCH_PC] = interrupted->pc;
}

static uint32_t instruction_in(const uint8_t code[ARCH_LONGEST_CALL])
{
    uint32_t instruction;
    memcpy(&instruction, code, sizeof instruction);
    return instruction;
}

bool arch_ends_in_call(const uint8_t code[ARCH_LONGEST_CALL])
{
    uint32_t instruction = instruction_in(code);
    return (instruction & 0xfc000000) == 0x94000000 || // bl
           (instruction & 0xfffffc1f) == 0xd63f0000 || // blr
           (instruction & 0xfefff800) == 0xd63f0800;   // blraa, blrab and their z forms
}

bool arch_ends_in_system_call(const uint8_t code[ARCH_LONGEST_CALL])
{
    const uint32_t svc = 0xd4000001;
    return instruction_in(code) == svc;
}

bool arch_follows_unblocking(const struct arch_registers *registers, const uint8_t code[ARCH_LONGEST_CALL])
{
    return arch_ends_in_system_call(code) && registers->value[8] == SYS_rt_sigprocmask;
}

long arch_system_call(long number, long a, long b, long c, long d, long e, long f)
{
    register long x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d,
                     x4 __asm__("x4") = e, x5 __asm__("x5") = f, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
}

__asm__(".pushsection .text\n"
        ".globl arch_call_on_stack\n"
        ".hidden arch_call_on_stack\n"
        ".type arch_call_on_stack, %function\n"
        ".p2align 4\n"
        "arch_call_on_stack:\n"
        ".cfi_startproc\n"
        "stp x29, x30, [sp, -16]!\n"
        ".cfi_def_cfa_offset 16\n"
        ".cfi_offset x29, -16\n"
        ".cfi_offset x30, -8\n"
        "mov x29, sp\n"
        ".cfi_def_cfa_register x29\n"
        "mov sp, x2\n"
        "blr x1\n"
        "mov sp, x29\n"
        ".cfi_def_cfa_register sp\n"
        "ldp x29, x30, [sp], 16\n"
        ".cfi_def_cfa_offset 0\n"
        ".cfi_restore x29\n"
        ".cfi_restore x30\n"
        "ret\n"
        ".cfi_endproc\n"
        ".size arch_call_on_stack, . - arch_call_on_stack\n"
        ".popsection\n");

// glibc XORs the stack pointer in a jmp_buf with a random key.
static uint64_t mangled_stack_pointer(const void *buffer)
{
    enum { STACK_WORD = 13 };
    return ((const uint64_t *)buffer)[STACK_WORD];
}

// A jmp_buf of our own, whose stack pointer is known, reveals the key.
uint64_t arch_stack_after_jump(const void *buffer)
{
    jmp_buf own;
    uint64_t own_stack;
    (void)_setjmp(own);
    __asm__ volatile("mov %0, sp" : "=r"(own_stack) : : "memory");
    return mangled_stack_pointer(buffer) ^ mangled_stack_pointer(own) ^ own_stack;
}

bool arch_has_spin_hint(const uint8_t *code, size_t size)
{
    for (uint32_t instruction; size >= sizeof instruction; size -= sizeof instruction) {
        __builtin_memcpy(&instruction, code + size - sizeof instruction, sizeof instruction);
        if (instruction == 0xd503203f || instruction == 0xd503205f ||
            instruction == 0xd5033fdf) // yield, wfe, isb
            return true;
    }
    return false;
}
