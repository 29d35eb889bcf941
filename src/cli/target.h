// The options that name a running process.
#pragma once
#include <sys/types.h>

#include "cli/command.h"
#include "common/base/clock.h"

#define TARGET_USUAL_INTERVAL_NS (10 * MILLISECOND)
enum { OPTION_PID = 1000, OPTION_PROCESS }; // beyond any command's own

extern const struct option target_options[];

bool target_is_given(const struct call *call);
// Finds the process of --pid or --process. With `must_trace` it fails unless plait may attach. `*name` is a
// name for the file that it is recorded into, which the caller frees.
MUST_USE bool target_find(const struct call *call, bool must_trace, pid_t *pid, char **name,
                          struct error *err);
MUST_USE bool target_parse_interval(const char *text, int64_t *interval_ns, struct error *err);
