// The "agent" is the library that plait preloads into the profiled program, or loads into a running one. It
// sends records to the "recorder", which is the plait process. This file has its start, forks and exit.
//
// The agent has no thread, keeps no descriptor open, handles no signal but SIGURG, does not wrap
// dlopen, allocates nothing from the program's heap and links libc only. All of it is SIGNAL-SAFE
// once agent_start has run, unless a comment says otherwise.
#pragma once
#include <stdbool.h>
#include <sys/types.h>

#include "common/preload/setting.h"

#define EXPORTED __attribute__((visibility("default")))
// Marks a libc function that the agent replaces.
#define WRAPPER EXPORTED

struct agent {
    struct launch_setting setting; // the recorder's options, passed in an environment variable
    bool started;                  // it has found plait's settings, and handles SIGURG
    bool is_injected_mid_run;      // it was loaded into a running process
    uint32_t recording_number;     // counts the recordings that an injected agent has started
    pid_t pid;
    int64_t tick_ns; // the period of the kernel's scheduler tick
};

extern struct agent agent;

// Runs once, at load or at the first wrapped call from an earlier library's constructor.
void agent_start(void);

// Both a preloaded and an injected agent call these two as they start. The first is needed only once in a
// process, and is not signal-safe. The second clears the sets that keep a record from being sent twice.
bool agent_prepare(void);
void agent_forget_what_was_sent(void);

// Call this in the child of a fork, which has one thread, no timers, and still its parent's ring buffer of
// records.
void agent_restart_in_child(void);

// False in a child that fork() did not make, such as vfork's. That one may share our memory, so it
// must change none of our state.
bool agent_owns_process(void);

// Sends what the recorder could not learn once this program is gone: before an exit or an exec.
void agent_report_before_leaving(void);
