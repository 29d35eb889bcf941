// The entry point of `plait record`: it launches a command with the agent (plait's preloaded library) in it,
// and turns what its processes send into a result file.
#pragma once
#include <sys/types.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "common/base/vec.h"

// plait's exit statuses when the program has none, as in a shell.
enum { RECORD_FAILED = 125, RECORD_CANNOT_RUN = 126, RECORD_NOT_FOUND = 127 };

enum attach_way {
    ATTACH_READ_ONLY,   // watches the process from outside
    ATTACH_DUMP,        // the same, for one look at each thread
    ATTACH_INJECT,      // loads the agent into it with ptrace
    ATTACH_FROM_INSIDE, // the process loads the agent itself
};

struct record_options {
    char **command;     // ends in NULL
    pid_t pid;          // of a running process, in place of a command; else 0
    const char *name;   // what the result is named after, if there is no `output`
    const char *output; // may be NULL
    int64_t interval_ns;
    int64_t memory_interval;              // bytes, or HEAP_EXACT; 0 unless allocations are recorded
    int64_t duration_ns, resume_after_ns; // 0 for none, as for the next two
    int64_t keep_last_ns, data_limit;
    // A range is a span of time that the program marks through NVTX, and a domain a namespace of ranges.
    const char *capture_range; // may be NULL
    int64_t capture_skip, capture_count;
    text_vec search_dirs, domains, excluded_domains, range_functions, excluded_programs;
    text_vec user_code; // patterns; see store/file/packages.h
    enum attach_way way;
    bool records_waits, start_paused, kill;
    // Called once the result is whole, which with a duration is before the program has ended.
    void (*on_written)(const char *path);
    bool force, no_children, wait_children, no_source, keep_secrets, quiet;
};

struct record_outcome {
    bool has_run;       // to its end, even if recording failed
    int wait_status;    // the program's
    int failure_status; // to exit with, if recording failed
};

// Takes over the process: gives up stdin, stdout and inherited descriptors, and blocks all signals.
MUST_USE bool record(const struct record_options *options, struct record_outcome *out, struct error *err);
