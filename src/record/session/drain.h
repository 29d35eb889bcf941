// Reads ("drains") the records in a process's ring buffer, which the "agent" (plait's library in the process)
// writes, or in a read-only attach a watcher outside it. It hands each to the source of events (CPU samples,
// waits and so on) that claims its kind, and itself takes those about the process, its threads and its code.
// The program can write anywhere in that memory, so every record is checked.
#pragma once
#include "common/preload/program.h"
#include "record/core/process.h"

// Takes what is in the ring now. With `last`, the writers are dead, and half-written records are
// counted as lost.
void drain_process(struct process *process, int64_t now_ns, bool last);

// Warns that a program was run without the agent, and why.
void drain_warn_not_profiled(struct recording *recording, const char *path, enum launch_obstacle obstacle);
