// Pauses, resumes and ends a recording from outside the program: by `plait control`, or by an option such as
// --duration. It is called around each round in which the processes' ring buffers are read ("drained"). A
// pause takes effect in the recording's "gate", which drops events while it is closed.
#pragma once

#include "record/session/control.h"
#include "record/session/process_tracker.h"

struct controller {
    struct process_tracker *tracker;
    struct control_server server;
    pid_t program;
    bool has_resumed;
    bool ends_early; // the program or --data-limit ended it; --kill still waits for --duration
    bool stop_asked; // by plait control; the program runs on whatever --kill says
    bool kill_asked; // by plait control
};

// Before each round of draining. Returns whether the recording is to end now.
bool controller_poll(struct controller *controller);
// After each round: answers the clients. `describe_progress` brings the result's own figures up to date, for
// a snapshot.
void controller_answer(struct controller *controller, void (*describe_progress)(void *context),
                       void *context);
// Whether the rounds must not slow down to their idle pace: a client is waiting, the recording is paused, or
// --duration is about to end.
bool controller_needs_prompt_rounds(const struct controller *controller);
// Tells those who are waiting that the result is whole.
void controller_finish(struct controller *controller);
