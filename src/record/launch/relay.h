// Lets signals reach the program as if plait were not between it and its parent.
//
// A signal that is sent to the process group, such as Ctrl-C, reaches the program by itself. One sent to
// plait alone must be passed on. The `monitor`, an idle second process in the group, tells the two apart by
// whether it got the signal too.
#pragma once
#include <signal.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "record/launch/group_monitor.h"

struct relay {
    int signal_fd; // readable when relay_pass_on has work
    struct group_monitor monitor;
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
};

// Blocks all signals. Must come before any thread.
MUST_USE bool relay_open(struct relay *relay, struct error *err);
// In the child that is to become the program: puts back what plait inherited.
void relay_restore(const struct relay *relay);
// Forwards the signals that plait has received.
void relay_pass_on(struct relay *relay, pid_t program);
// Stops plait for as long as the program is stopped, so that the shell notices.
void relay_follow_stop(struct relay *relay, pid_t program, int signo);

// For when the program has ended: whether the user has since asked plait to stop.
bool relay_was_interrupted(struct relay *relay);
void relay_close(struct relay *relay);

// Ends plait the way that the program ended: by the same status, or by the same signal.
_Noreturn void relay_exit_like(int wait_status);
