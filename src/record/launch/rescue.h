// Keeps plait in its place as the program's parent if the recorder (the `plait record` process) runs out of
// memory or crashes.
//
// The dying recorder turns off the agents (plait's library in each profiled process) and executes plait anew.
// That frees its memory, and keeps its pid and its children. The new plait notes the cause in the result,
// waits for the program and ends as it did.
#pragma once
#include "common/base/error.h"
#include "record/session/process_tracker.h"

#define RESCUE_OPTION "--after-failure"

// What the new plait is told.
struct rescue {
    pid_t program;
    bool program_ended, wait_children;
    int wait_status;
    int64_t end_at_ns;  // when to ask the program to end; or 0
    const char *result; // its path; "" unless it is being written
    const char *cause;
};

// For the main thread, which alone may change `rescue` afterwards. Both must last until rescue_disarm.
void rescue_arm(const struct rescue *rescue, const struct process_tracker *tracker);
void rescue_disarm(void);

// In the new plait: reads the arguments that follow RESCUE_OPTION.
MUST_USE bool rescue_parse(char **arguments, struct rescue *out, struct error *err);
// Adds a warning to the result. Sets `err` to what the user is to be told.
void rescue_explain(const struct rescue *rescue, struct error *err);

// In recorder.c: all that the new plait does. Returns only if it was called for no child of its own.
int record_after_failure(char **arguments, struct error *err);
