// How the recorder (the plait process that writes the result) starts the agent (plait's library inside the
// profiled program) in a process that is already running.
#pragma once
#include <stdint.h>

#define INJECT_START_SYMBOL "plait_late_start"
// The name of the memfd that holds a copy of the agent.
#define INJECT_COPY_NAME "plait-agent"
#define INJECT_SAME_RECORDING "it is in this recording already"

enum inject_way {
    // The process loads the agent itself, and then lets the recorder read its memory in spite of Yama.
    INJECT_FROM_INSIDE = 1,
    INJECT_BORROWED = 2, // on a thread that the recorder has taken over with ptrace
};

// The recorder stops the thread that it has borrowed at each system call, which would make the work for
// thousands of threads take seconds. So the agent gives the recorder a cue before that work and after it: it
// sends itself SIGTRAP by tgkill, with one of these as a fourth argument.
#define INJECT_CUE_RUN_FREE UINT64_C(0x706c61697400)
#define INJECT_CUE_FOLLOW UINT64_C(0x706c61697401)
enum { INJECT_CUE_ARGUMENT = 3 };

// Not signal-safe. `entry` is the agent's options, as the text PLAIT_AGENT=..., and `version` is the
// recorder's version. Returns NULL, or why it refuses.
const char *plait_late_start(const char *entry, const char *version, enum inject_way way);
