// `plait record`: checks its options, and then starts a program, attaches to one, or records over ssh.
#pragma once
#include "cli/command.h"

// For a caller that ends the recording in its own way, as VTune's -collect does.
struct record_ending {
    void (*on_written)(const char *path); // in place of the summary; may be NULL
    bool keeps_own_status;                // plait exits with its own status, not the program's
};

// `ending` is NULL for the usual one.
int record_command_run(const struct call *call, const struct record_ending *ending, struct error *err);

enum { RECORD_ANALYSIS_COUNT = 4 };
extern const char *const record_analyses[RECORD_ANALYSIS_COUNT];
