// Turns the records of one process's waits into events.
#pragma once
#include "record/core/process.h"
#include "record/waits/releases.h"

// For the kinds from WIRE_WAIT to WIRE_UNPOLLED. Fails for a malformed record.
bool wait_log_take(struct process *process, const struct ring_record *record);
// Reads a WIRE_WAIT record, except for its times, and writes no event.
bool wait_log_describe(struct process *process, const struct ring_record *record, struct shared_wait *out);
void wait_log_put(struct process *process, const struct shared_wait *wait);
// Writes an event for a time between two of a thread's calls of epoll_wait, when its event loop was busy.
void wait_log_put_unpolled(struct process *process, pid_t tid, uint64_t from_ticks, int64_t to_ns);
