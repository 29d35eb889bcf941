// All that differs between x86-64 and aarch64 in a thread's registers and calls. SIGNAL-SAFE.
#pragma once
#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// Registers are numbered as in DWARF, with the program counter last.
#if defined(__x86_64__)
enum {
    ARCH_FP = 6,
    ARCH_SP = 7,
    ARCH_PC = 16,
    ARCH_RETURN_ADDRESS = 16, // the column of the CFI that holds it
    ARCH_RED_ZONE = 128,      // live bytes below the stack pointer
    ARCH_LONGEST_CALL = 8,
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_JUMP_SLOT = R_X86_64_JUMP_SLOT,
    ARCH_GLOBAL_DATA = R_X86_64_GLOB_DAT,
    ARCH_ABSOLUTE = R_X86_64_64,
};
#define ARCH_CALLEE_SAVED UINT64_C(0xf048) // rbx, rbp, r12 to r15
#define ARCH_CODE_ADDRESS_BITS UINT64_MAX
#define ARCH_NAME "x86-64"
#elif defined(__aarch64__)
enum {
    ARCH_FP = 29,
    ARCH_SP = 31,
    ARCH_PC = 32,
    ARCH_RETURN_ADDRESS = 30,
    ARCH_RED_ZONE = 0,
    ARCH_LONGEST_CALL = 4,
    ARCH_ELF_MACHINE = EM_AARCH64,
    ARCH_JUMP_SLOT = R_AARCH64_JUMP_SLOT,
    ARCH_GLOBAL_DATA = R_AARCH64_GLOB_DAT,
    ARCH_ABSOLUTE = R_AARCH64_ABS64,
};
#define ARCH_CALLEE_SAVED UINT64_C(0x3ff80000)          // x19 to x29
#define ARCH_CODE_ADDRESS_BITS UINT64_C(0xffffffffffff) // pointer authentication uses the rest
#define ARCH_NAME "aarch64"
#else
#error "plait runs on x86-64 and aarch64"
#endif

enum { ARCH_REGISTERS = ARCH_PC + 1, ARCH_HAS_LINK_REGISTER = ARCH_RETURN_ADDRESS != ARCH_PC };

struct arch_registers {
    uint64_t value[ARCH_REGISTERS];
};

// The processor's own clock, which takes a third of the time of clock_gettime to read.
static inline uint64_t arch_counter(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    uint64_t count;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
}

// Stores the registers that a call preserves, with the stack pointer and the program counter. The
// calling function can be unwound from them for as long as it runs.
__attribute__((always_inline)) static inline void arch_capture_here(struct arch_registers *out)
{
#if defined(__x86_64__)
    __asm__ volatile("lea 0(%%rip), %%rax\n\tmov %%rax, 128(%0)\n\tmov %%rbx, 24(%0)\n\tmov %%rbp, "
                     "48(%0)\n\tmov %%rsp, 56(%0)\n\t"
                     "mov %%r12, 96(%0)\n\tmov %%r13, 104(%0)\n\tmov %%r14, 112(%0)\n\tmov %%r15, 120(%0)"
                     :
                     : "r"(out->value)
                     : "rax", "memory");
#else
    __asm__ volatile("stp x19, x20, [%0, 152]\n\tstp x21, x22, [%0, 168]\n\tstp x23, x24, [%0, 184]\n\tstp "
                     "x25, x26, [%0, 200]\n\t"
                     "stp x27, x28, [%0, 216]\n\tstp x29, x30, [%0, 232]\n\tmov x16, sp\n\tadr x17, .\n\tstp "
                     "x16, x17, [%0, 248]"
                     :
                     : "r"(out->value)
                     : "x16", "x17", "memory");
#endif
}

// The register in which a system call returns: rax or x0.
enum { ARCH_RESULT = 0 };

// Makes a system call without libc. A failure is a negative errno.
long arch_system_call(long number, long a, long b, long c, long d, long e, long f);

// Calls a function on the stack that ends at `top`, a multiple of 16. Unwinders can step back to the caller.
void arch_call_on_stack(void *argument, void (*function)(void *argument), void *top);

// The stack pointer that a longjmp to this jmp_buf restores.
uint64_t arch_stack_after_jump(const void *buffer);

// Whether these bytes of code contain a spin-wait hint, such as `pause` or `yield`.
bool arch_has_spin_hint(const uint8_t *code, size_t size);

// `context` is a signal handler's third argument.
void arch_capture(const void *context, struct arch_registers *out);

// Whether these bytes, the last before a return address, end in a call instruction.
bool arch_ends_in_call(const uint8_t code[ARCH_LONGEST_CALL]);

// Whether these bytes end in the instruction that makes a system call.
bool arch_ends_in_system_call(const uint8_t code[ARCH_LONGEST_CALL]);

// Whether a thread with these registers has just returned from unblocking signals. `code` is the
// bytes before its program counter.
bool arch_follows_unblocking(const struct arch_registers *registers, const uint8_t code[ARCH_LONGEST_CALL]);
