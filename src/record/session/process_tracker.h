// Keeps the list of the processes that are being recorded. In each round it adds the new ones, reads
// ("drains") their ring buffers, and finishes those that have ended. The "agent", plait's library in each
// process, fills the ring. The "sources" of events (CPU samples, waits and so on) are called at each step,
// and their events pass the "gate", which drops those of a pause.
#pragma once
#include "record/core/process.h"
#include "record/launch/unseen.h"
#include "record/session/id_expiry.h"
#include "record/session/listener.h"

struct process_tracker {
    struct recording *recording;
    struct listener listener;
    int64_t poll_at_ns;
    int64_t active_at_ns; // when a process last came, or was seen to use a CPU
    // Deletes unused stacks and names under --keep-last.
    struct id_expiry expiry;
    // The children that run without the agent.
    struct unseen unseen;
};

// One round of draining.
void process_tracker_run_round(struct process_tracker *tracker);
// Hands all events that are held back to the writer.
void process_tracker_flush(struct process_tracker *tracker);
void process_tracker_list_pids(const struct process_tracker *tracker, id_vec *out);
// For a process that has exited and is not yet reaped, whose CPU clock can still be read.
void process_tracker_note_exit(struct process_tracker *tracker, pid_t pid);
// Finishes all processes. Their agents are turned off, and those that outlive the program are named in a
// warning.
void process_tracker_finish(struct process_tracker *tracker, bool program_ended);
