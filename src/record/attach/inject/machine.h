// The registers of a thread that ptrace has stopped, on either architecture.
#pragma once
#include <sys/types.h>
#include <sys/user.h>

#include "common/arch/arch.h"

struct machine {
    struct user_regs_struct raw;
};

// The vector and floating-point registers.
struct machine_vectors {
    int set;
    size_t size;
    _Alignas(64) unsigned char bytes[16 << 10];
};

#if defined(__x86_64__)
#define MACHINE_CALL_INSTRUCTION "\x0f\x05"
enum { MACHINE_CALL_SIZE = 2, MACHINE_CODE_ALIGNMENT = 1 };
#else
#define MACHINE_CALL_INSTRUCTION "\x01\x00\x00\xd4"
enum { MACHINE_CALL_SIZE = 4, MACHINE_CODE_ALIGNMENT = 4 };
#endif

bool machine_get(pid_t tid, struct machine *out);
bool machine_set(pid_t tid, const struct machine *machine);
bool machine_get_vectors(pid_t tid, struct machine_vectors *out);
bool machine_set_vectors(pid_t tid, const struct machine_vectors *vectors);
struct arch_registers machine_registers(const struct machine *machine);

// The system call that the thread is coming from, or -1.
long machine_system_call(pid_t tid, const struct machine *machine);
// The result and the arguments of that call. aarch64 has lost the first argument, and gives its result in
// that place.
long machine_result(const struct machine *machine);
uint64_t machine_argument(const struct machine *machine, int index);
// Whether the stop cut the call short before it had done anything.
bool machine_was_interrupted(pid_t tid, const struct machine *machine);

// Makes the call again, unless a signal's handler runs first. This and the next function fail on aarch64.
bool machine_restart_call(struct machine *machine);
// Makes another call from the same instruction.
bool machine_begin_call(struct machine *machine, long number, const uint64_t arguments[6]);
void machine_set_result(struct machine *machine, long result);

// Sets the thread up to call a function on the stack below `stack_top`.
bool machine_enter_function(pid_t tid, struct machine *machine, uint64_t function,
                            const uint64_t arguments[6], uint64_t stack_top, uint64_t return_address);
// For a thread whose function has returned to a system call instruction, and which is stopped entering the
// kernel. Gives what the function returned, and makes the system call a harmless one.
bool machine_leave_function(pid_t tid, struct machine *machine, uint64_t *result);
