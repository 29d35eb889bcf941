// How the agent is started in a process that is already running.
#pragma once
#include <stdint.h>

#define INJECT_START_SYMBOL "plait_late_start"
// The name of the memfd that holds a copy of the agent.
#define INJECT_COPY_NAME "plait-agent"
#define INJECT_SAME_RECORDING "it is in this recording already"

enum inject_way {
    INJECT_FROM_INSIDE = 1, // the process then lets the recorder read its memory in spite of Yama
    INJECT_BORROWED = 2,    // on a thread that is traced
};

// The recorder stops the thread that it has borrowed at each system call, which would make the work for
// thousands of threads take seconds. So the agent signals it before that work and after it: it sends itself
// SIGTRAP by tgkill, with one of these as a fourth argument.
#define INJECT_CUE_RUN_FREE UINT64_C(0x706c61697400)
#define INJECT_CUE_FOLLOW UINT64_C(0x706c61697401)
enum { INJECT_CUE_ARGUMENT = 3 };

// Not signal-safe. `entry` is a launch_setting's, and `version` the recorder's. Returns NULL, or why it
// refuses.
const char *plait_late_start(const char *entry, const char *version, enum inject_way way);
