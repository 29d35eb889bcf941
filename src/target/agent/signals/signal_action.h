// Shares SIGURG between the program and the agent (plait's library in it). The agent's handler stays
// installed; the program sets and reads back an action of its own, which gets every SIGURG that is not a
// sampling signal.
//
// SIGURG is the sampling signal because a stray one is ignored, where SIGPROF would kill.
#pragma once
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

void signal_action_install(void);
void signal_action_remove(void);

// An ignored signal stays ignored across an exec, but one with a handler does not.
void signal_action_before_exec(void);
void signal_action_after_failed_exec(void);

// The signals to block while a record is written, because their handlers might not return. Bit N - 1 is
// signal N.
uint64_t signal_action_unsafe_signals(void);
