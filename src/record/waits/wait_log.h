// Turns the records of one process's waits into events.
#pragma once
#include "record/core/process.h"
#include "record/waits/releases.h"

// For the kinds from WIRE_WAIT to WIRE_UNPOLLED. Fails for a malformed record.
bool wait_log_take(struct process *process, const struct ring_record *record);
// Reads a WIRE_WAIT, but for its times, and puts nothing.
bool wait_log_describe(struct process *process, const struct ring_record *record, struct shared_wait *out);
void wait_log_put(struct process *process, const struct shared_wait *wait);
void wait_log_put_unpolled(struct process *process, pid_t tid, uint64_t from_ticks, int64_t to_ns);
