#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "arch/arch.h"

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

bool arch_follows_unblocking(const struct arch_registers *registers, const uint8_t code[ARCH_LONGEST_CALL])
{
    const uint32_t svc = 0xd4000001;
    return instruction_in(code) == svc && registers->value[8] == SYS_rt_sigprocmask;
}
