// Tells whether a SIGKILL came from the kernel, for lack of memory.
//
// The kernel tells an ordinary user only how many processes of a control group it has killed. So the program
// counts as killed if its own group's count rose at the time of its death.
#pragma once
#include "record/session/cgroup.h"

// All zeros at first.
struct oom_watch {
    buffer membership;  // the program's /proc/PID/cgroup, since it may move to another group
    char *counter_path; // the file that counts the group's kills
    int64_t kills;
    int64_t looked_at_ns, alive_at_ns,
        killed_at_ns; // when we last polled, saw it alive, and saw the count rise
};

// Call this once with a pid of 0 before the program starts, and then often.
void oom_watch_poll(struct oom_watch *watch, pid_t pid);
// For a program that SIGKILL has ended.
bool oom_watch_saw_kill(const struct oom_watch *watch);
void oom_watch_fini(struct oom_watch *watch);
