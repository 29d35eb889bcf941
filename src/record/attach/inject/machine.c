#include "record/attach/inject/machine.h"

#include <errno.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "common/base/proc.h"

static bool get_set(pid_t tid, int set, void *out, size_t *size)
{
    struct iovec place = {out, *size};
    bool got = ptrace(PTRACE_GETREGSET, tid, (long)set, &place) == 0;
    *size = place.iov_len;
    return got;
}

static bool put_set(pid_t tid, int set, const void *bytes, size_t size)
{
    return ptrace(PTRACE_SETREGSET, tid, (long)set, &(struct iovec){(void *)bytes, size}) == 0;
}

bool machine_get(pid_t tid, struct machine *out)
{
    size_t size = sizeof out->raw;
    return get_set(tid, NT_PRSTATUS, &out->raw, &size) && size == sizeof out->raw; // else it is 32-bit
}

bool machine_set(pid_t tid, const struct machine *machine)
{
    return put_set(tid, NT_PRSTATUS, &machine->raw, sizeof machine->raw);
}

bool machine_get_vectors(pid_t tid, struct machine_vectors *out)
{
    const int sets[] = {ARCH_ELF_MACHINE == EM_X86_64 ? NT_X86_XSTATE : NT_ARM_SVE, NT_PRFPREG};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++) {
        out->size = sizeof out->bytes;
        out->set = sets[i];
        if (get_set(tid, out->set, out->bytes, &out->size))
            return out->size < sizeof out->bytes;
    }
    return false;
}

bool machine_set_vectors(pid_t tid, const struct machine_vectors *vectors)
{
    return put_set(tid, vectors->set, vectors->bytes, vectors->size);
}

#if defined(__x86_64__)

// The kernel's own results, which no program sees: ERESTARTSYS to ERESTART_RESTARTBLOCK.
enum { FIRST_RESTART = 512, RESTART_WITHOUT_HANDLER = 514, LAST_RESTART = 516 };

static unsigned long long *argument_at(struct user_regs_struct *raw, int index, bool of_function)
{
    unsigned long long *const places[] = {
        &raw->rdi, &raw->rsi, &raw->rdx, of_function ? &raw->rcx : &raw->r10, &raw->r8, &raw->r9};
    return places[index];
}

struct arch_registers machine_registers(const struct machine *machine)
{
    const struct user_regs_struct *raw = &machine->raw;
    return (struct arch_registers){{raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp,
                                    raw->rsp, raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13,
                                    raw->r14, raw->r15, raw->rip}};
}

long machine_system_call(pid_t tid, const struct machine *machine)
{
    (void)tid;
    return (long)machine->raw.orig_rax;
}

long machine_result(const struct machine *machine)
{
    return (long)machine->raw.rax;
}

uint64_t machine_argument(const struct machine *machine, int index)
{
    return *argument_at((struct user_regs_struct *)&machine->raw, index, false);
}

bool machine_was_interrupted(pid_t tid, const struct machine *machine)
{
    long failure = -machine_result(machine);
    return machine_system_call(tid, machine) >= 0 &&
           (failure == EINTR || (failure >= FIRST_RESTART && failure <= LAST_RESTART));
}

bool machine_restart_call(struct machine *machine)
{
    machine_set_result(machine, -RESTART_WITHOUT_HANDLER);
    return true;
}

bool machine_begin_call(struct machine *machine, long number, const uint64_t arguments[6])
{
    struct user_regs_struct *raw = &machine->raw;
    for (int i = 0; i < 6; i++)
        *argument_at(raw, i, false) = arguments[i];
    raw->rax = (uint64_t)number;
    raw->orig_rax = UINT64_MAX;
    raw->rip -= MACHINE_CALL_SIZE;
    return true;
}

void machine_set_result(struct machine *machine, long result)
{
    machine->raw.rax = (uint64_t)result;
}

bool machine_enter_function(pid_t tid, struct machine *machine, uint64_t function,
                            const uint64_t arguments[6], uint64_t stack_top, uint64_t return_address)
{
    enum { DIRECTION_FLAG = 1 << 10 };
    struct user_regs_struct *raw = &machine->raw;
    for (int i = 0; i < 6; i++)
        *argument_at(raw, i, true) = arguments[i];
    raw->rsp = stack_top - sizeof return_address;
    raw->rip = function;
    raw->rax = 0;
    raw->orig_rax = UINT64_MAX; // or the kernel would restart the thread's system call here
    raw->eflags &= ~(uint64_t)DIRECTION_FLAG;
    return ptrace(PTRACE_POKEDATA, tid, raw->rsp, return_address) == 0 && machine_set(tid, machine);
}

bool machine_leave_function(pid_t tid, struct machine *machine, uint64_t *result)
{
    *result = machine->raw.orig_rax;
    machine->raw.orig_rax = SYS_getpid;
    return machine_set(tid, machine);
}

#else

enum { NUMBER_REGISTER = 8 };

struct arch_registers machine_registers(const struct machine *machine)
{
    struct arch_registers registers = {{[ARCH_SP] = machine->raw.sp, [ARCH_PC] = machine->raw.pc}};
    memcpy(registers.value, machine->raw.regs, sizeof machine->raw.regs);
    return registers;
}

static bool is_call_at(pid_t tid, uint64_t address)
{
    char code[MACHINE_CALL_SIZE];
    return proc_read_memory(tid, address, code, sizeof code) == sizeof code &&
           memcmp(code, MACHINE_CALL_INSTRUCTION, sizeof code) == 0;
}

// By the time of a stop the kernel has forgotten the call, and has moved the pc back to the instruction if
// the call must be restarted.
long machine_system_call(pid_t tid, const struct machine *machine)
{
    return is_call_at(tid, machine->raw.pc) || is_call_at(tid, machine->raw.pc - MACHINE_CALL_SIZE)
               ? (long)machine->raw.regs[NUMBER_REGISTER]
               : -1;
}

long machine_result(const struct machine *machine)
{
    return (long)machine->raw.regs[0];
}

uint64_t machine_argument(const struct machine *machine, int index)
{
    return machine->raw.regs[index];
}

bool machine_was_interrupted(pid_t tid, const struct machine *machine)
{
    return is_call_at(tid, machine->raw.pc) ||
           (machine_result(machine) == -EINTR && is_call_at(tid, machine->raw.pc - MACHINE_CALL_SIZE));
}

bool machine_restart_call(struct machine *machine)
{
    (void)machine;
    return false;
}

bool machine_begin_call(struct machine *machine, long number, const uint64_t arguments[6])
{
    (void)machine, (void)number, (void)arguments;
    return false;
}

void machine_set_result(struct machine *machine, long result)
{
    machine->raw.regs[0] = (uint64_t)result;
}

bool machine_enter_function(pid_t tid, struct machine *machine, uint64_t function,
                            const uint64_t arguments[6], uint64_t stack_top, uint64_t return_address)
{
    const uint64_t branch_type_bits = 3 << 10;
    for (int i = 0; i < 6; i++)
        machine->raw.regs[i] = arguments[i];
    machine->raw.regs[ARCH_RETURN_ADDRESS] = return_address;
    machine->raw.sp = stack_top;
    machine->raw.pc = function;
    machine->raw.pstate &= ~branch_type_bits;
    return machine_set(tid, machine);
}

bool machine_leave_function(pid_t tid, struct machine *machine, uint64_t *result)
{
    const int harmless = SYS_getpid;
    *result = machine->raw.regs[0];
    return put_set(tid, NT_ARM_SYSTEM_CALL, &harmless, sizeof harmless);
}

#endif
