// Takes the agent (plait's library in the profiled program) out of a process that is about to install a
// seccomp filter which would kill it for one of the agent's system calls. A filter that answers with an error
// does no harm, and the agent then stays.
#pragma once
#include <stdint.h>

// Takes the arguments of the system call `seccomp`.
void seccomp_before_call(uint32_t operation, uint32_t flags, uint64_t program_address);
