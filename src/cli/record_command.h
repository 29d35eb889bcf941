// `plait record`, for a caller that ends it in its own way.
#pragma once
#include "cli/command.h"

struct record_manner {
    void (*on_written)(const char *path); // in place of the summary; may be NULL
    bool keeps_own_status;                // and does not exit as the program did
};

// `manner` is NULL for the usual one.
int record_command_run(const struct call *call, const struct record_manner *manner, struct error *err);

enum { RECORD_ANALYSIS_COUNT = 4 };
extern const char *const record_analyses[RECORD_ANALYSIS_COUNT];
