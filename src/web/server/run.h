// The one recording that the viewer's web page has started: `plait record` as a child in a process group of
// its own, and the tail of its output. The functions are thread-safe.
#pragma once
#include "web/server/configuration.h"

struct run;

struct run *run_new(void);
// Ends the program if it is running, and waits until its result is whole.
void run_free(struct run *run);

MUST_USE bool run_start(struct run *run, const request_parameters *parameters, struct error *err);
// "pause", "resume" or "stop". The first stop sends SIGTERM, and a second one SIGKILL.
MUST_USE bool run_steer(struct run *run, const char *action, struct error *err);
// Appends a JSON object.
void run_describe(struct run *run, buffer *out);
