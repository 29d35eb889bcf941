// Runs one recording, whether plait started the program or attached to it. It sets up the result and the
// sockets, and then reads ("drains") the processes' ring buffers in rounds. Those are filled by the "agent",
// plait's library in each process, or without it by a watcher outside. Call the functions in the order of
// this file.
#pragma once
#include "record/session/controller.h"
#include "record/session/output.h"

struct session {
    struct recording recording;
    // The list of processes.
    struct process_tracker tracker;
    // Serves `plait control`, --duration and --data-limit.
    struct controller controller;
    struct output output;
    struct launch_setting setting; // what the agent is told
    struct error slow_because;     // why samples are further apart than was asked; else empty
    int64_t progress_at_ns, end_ns;
};

void session_init(struct session *session, const struct record_options *options);
// Does all that can fail before the program starts, and completes the setting. `agent_path` is NULL for a
// recording without the agent.
MUST_USE bool session_prepare(struct session *session, const char *agent_path, struct error *err);
// The result's time begins here.
void session_start_clock(struct session *session);
// Starts threads. `program`, `command` and `folder` are the pid, command line and working directory of the
// first process.
MUST_USE bool session_begin(struct session *session, pid_t program, const char *command, const char *folder,
                            struct error *err);
void session_put_number(struct session *session, const char *key, int64_t value);

// One round of draining. If the recording is to end, it does nothing and returns false.
bool session_run_round(struct session *session);
// Until the next round is due, or `fd` is readable.
void session_wait(const struct session *session, int fd);

// After process_tracker_finish, with `end_ns` set. While the symbols of native addresses are being looked up
// it calls `is_interrupted` now and then, which also says whether the terminal is free for a line of
// progress.
void session_complete(struct session *session, bool (*is_interrupted)(void *context, bool *may_print),
                      void *context);
// Closes the result.
MUST_USE bool session_close(struct session *session, struct error *err);
void session_fini(struct session *session);
