// All the processes that are being recorded: admits new ones, drains their rings, and retires those
// that have ended.
#pragma once
#include "record/core/process.h"
#include "record/launch/unseen.h"
#include "record/session/listener.h"
#include "record/session/turnover.h"

struct roster {
    struct recording *recording;
    struct listener listener;
    VEC(struct process *) processes;
    int64_t poll_at_ns;
    int64_t active_at_ns; // when a process last came, or was seen to use a CPU
    bool has_listed_open_ranges;
    uint64_t open_waits_hash;
    struct turnover turnover;
    struct unseen unseen;
    struct census census;
};

void roster_tend(struct roster *roster);
// Whether to take stacks, as the gate now stands.
void roster_tell_agents(struct roster *roster);
// So that a result that is cut off has the ranges that were open then.
void roster_put_open_ranges(struct roster *roster, int64_t now_ns);
void roster_put_open_waits(struct roster *roster);
// Hands all events that are held back to the writer.
void roster_flush(struct roster *roster);
void roster_list_pids(const struct roster *roster, id_vec *out);
// For a process that has exited and is not yet reaped, whose CPU clock can still be read.
void roster_note_exit(struct roster *roster, pid_t pid);
// Retires all. Their agents are turned off, and those that outlive the program are named in a warning.
void roster_finish(struct roster *roster, bool program_ended);
