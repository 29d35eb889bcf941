// How the agent is started in a process that is already running.
#pragma once
#include <stdint.h>

#define LATE_START_SYMBOL "plait_late_start"
// Of the memfd that holds a copy of the agent.
#define LATE_COPY_NAME "plait-agent"
#define LATE_SAME_RECORDING "it is in this recording already"

enum late_way {
    LATE_FROM_INSIDE = 1, // the process then lets the recorder read its memory in spite of Yama
    LATE_BORROWED = 2,    // on a thread that is traced
};

// A tracer stops its borrowed thread at each system call, which would make the work for thousands of threads
// take seconds. So the agent gives it a cue before that work and after it: it sends itself SIGTRAP by tgkill,
// with one of these as a fourth argument.
#define LATE_CUE_RUN_FREE UINT64_C(0x706c61697400)
#define LATE_CUE_FOLLOW UINT64_C(0x706c61697401)
enum { LATE_CUE_ARGUMENT = 3 };

// Not signal-safe. `entry` is a launch_setting's, and `version` the recorder's. Returns NULL, or why it
// refuses.
const char *plait_late_start(const char *entry, const char *version, enum late_way way);
