// Tells the recorder (the plait process) of jobs, as common/wire/jobs.h describes. A stack is sent only once,
// so a job costs two records of a few words. Like a sample, a record never waits for room in the ring buffer.
//
// Not signal-safe. Both senders need an open channel, and may change errno.
#pragma once
#include "target/agent/core/thread.h"

// Only for a C function that the interpreter has called, if python_hooks_are_possible.
void job_records_send_submission(struct agent_thread *self, uint64_t job);
void job_records_send_start(const struct agent_thread *self, uint64_t job);
// For a new connection to the recorder. SIGNAL-SAFE.
void job_records_forget_sent(void);
