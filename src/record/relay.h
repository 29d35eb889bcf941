// Lets signals reach the program as if plait were not between it and its parent.
//
// One that is sent to the process group, such as Ctrl-C, reaches the program by itself. One sent to
// plait alone must be passed on. They look alike to plait, so it keeps an idle second process in the
// group, the witness, and passes on what the witness did not get.
#pragma once
#include <signal.h>

#include "base/cleanup.h"
#include "base/error.h"

struct relay {
    int signal_fd; // readable when relay_pass_on has work
    int witness_fd;
    pid_t witness;
    sigset_t inherited_mask;
    struct sigaction inherited_child_action;
};

// Blocks all signals. Must come before any thread.
MUST_USE bool relay_open(struct relay *relay, struct error *err);
// In the child that is to become the program: puts back what plait inherited.
void relay_restore(const struct relay *relay);
void relay_pass_on(struct relay *relay, pid_t program);
// Stops plait too if the terminal has stopped the program, so that the shell notices.
void relay_follow_stop(int signo);

// For when the program has ended.
void relay_dismiss_witness(struct relay *relay);
// Whether the user has since asked plait to stop.
bool relay_was_interrupted(struct relay *relay);
void relay_close(struct relay *relay);

// Ends plait the way that the program ended: by the same status, or by the same signal.
_Noreturn void relay_exit_like(int wait_status);
