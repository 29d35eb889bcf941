// Launches a command with the agent in it, and turns what its processes send into a result.
#pragma once
#include <sys/types.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/vec.h"

enum { RECORD_FAILED = 125, RECORD_CANNOT_RUN = 126, RECORD_NOT_FOUND = 127 };

struct record_options {
    char **command;     // ends in NULL
    const char *name;   // what the result is named after, if there is no `output`
    const char *output; // may be NULL
    int64_t interval_ns;
    text_vec search_dirs;
    bool force, no_children, wait_children, no_source, quiet;
};

struct record_outcome {
    char *path;         // of the result; the caller frees it
    int wait_status;    // the program's
    int failure_status; // to exit with, if recording failed
};

// Takes over the process: gives up stdin, stdout and inherited descriptors, and blocks all signals.
MUST_USE bool record(const struct record_options *options, struct record_outcome *out, struct error *err);
