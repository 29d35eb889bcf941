// A program that a shell starts leads its process group, so its pid names that group. Under plait it is plait
// that leads. These wrappers let the program's pid name the group all the same, as in `kill -- -$$`.
#include <signal.h>
#include <sys/syscall.h>

#include "common/arch/arch.h"
#include "target/agent/waits/wrapper.h"

// Returns 0 unless plait leads the group that `leader` would have led without it.
static pid_t group_in_place_of(pid_t leader)
{
    pid_t recorder = (pid_t)agent.setting.recorder_pid;
    bool is_program = leader > 0 && (uint64_t)leader == agent.setting.program_pid;
    return is_program && arch_system_call(SYS_getpgid, leader, 0, 0, 0, 0, 0) == recorder ? recorder : 0;
}

INTERCEPT(kill)
{
    agent_start();
    pid_t pid = (pid_t)a, group = pid < -1 && pid != INT_MIN ? group_in_place_of(-pid) : 0;
    a = group > 1 ? -group : pid;
    return NEXT(kill);
}

INTERCEPT(killpg)
{
    agent_start();
    pid_t leader = (pid_t)a, group = group_in_place_of(leader);
    a = group > 1 ? group : leader;
    return NEXT(killpg);
}
