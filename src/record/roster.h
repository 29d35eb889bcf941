// All the processes that are being recorded: admits new ones, drains their rings, and retires those
// that have ended.
#pragma once
#include "record/listener.h"
#include "record/process.h"

struct roster {
    struct recording *recording;
    struct listener listener;
    VEC(struct process *) processes;
    int64_t poll_at_ns;
};

void roster_tend(struct roster *roster);
// For a process that has exited and is not yet reaped, whose CPU clock can still be read.
void roster_note_exit(struct roster *roster, pid_t pid);
// Retires all. Those that live on are named in a warning, and their agents are turned off.
void roster_finish(struct roster *roster);
