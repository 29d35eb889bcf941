// Inspects a program's file before it is exec'd, to find out whether the agent, plait's library that runs
// inside programs, can be preloaded into it without harm. SIGNAL-SAFE, and safe in a vfork child.
#pragma once
#include <limits.h>
#include <stdbool.h>

enum launch_obstacle {
    LAUNCH_CLEAR,   // no obstacle
    LAUNCH_MISSING, // the exec is going to fail
    LAUNCH_STATIC,
    LAUNCH_PRIVILEGED,
    LAUNCH_SANITIZED,
    LAUNCH_OTHER_MACHINE,
    LAUNCH_OTHER_LIBC,
    LAUNCH_UNREADABLE,
    LAUNCH_AGENT_UNREADABLE,
    // A running program installs a seccomp filter that would kill it for the agent's system calls.
    LAUNCH_FILTERED,
    LAUNCH_OBSTACLE_COUNT,
};

// Follows "#!" lines. `environment` is the one that the program is to get.
enum launch_obstacle launch_find_obstacle(const char *path, char *const *environment, const char *agent_path);

// Why a program runs without the agent: "it is statically linked".
const char *launch_obstacle_text(enum launch_obstacle obstacle);

// Finds a command as execvp does. `search_path` may be NULL.
bool launch_search(const char *command, const char *search_path, char out[PATH_MAX]);
