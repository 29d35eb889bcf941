// Turns the records in a process's ring into rows and events. The program can write anywhere in
// that memory, so a record is checked before it is believed.
#pragma once
#include "common/preload/program.h"
#include "record/core/process.h"

// Takes what is in the ring now. With `last`, the writers are dead, and half-written records are
// counted as lost.
void drain_process(struct process *process, int64_t now_ns, bool last);

void drain_warn_left_alone(struct recording *recording, const char *path, enum launch_obstacle obstacle);
