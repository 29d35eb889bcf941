// Reads a process's ancestors from /proc: their names, parents and environments. It allocates nothing and
// makes raw system calls, so the agent, plait's preloaded library, can use it as it starts.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

struct ancestor {
    pid_t parent;
    char name[16]; // its `comm`
};

// Fails if there is no such process.
bool ancestor_read(pid_t pid, struct ancestor *out);
// Calls `visit` with each NAME=VALUE that the process started with, if they may be read. Long ones are cut.
void ancestor_each_variable(pid_t pid, void (*visit)(void *context, char *entry), void *context);
