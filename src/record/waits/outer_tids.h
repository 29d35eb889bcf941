// The numbers by which plait's /proc knows the threads of a process in another pid namespace. plait's library
// in the process reports the ids that they have inside that namespace.
#pragma once
#include "record/core/process.h"

// Looks up the threads that are new.
void outer_tids_update(struct process *process);
// Not positive if it is not known. /proc has no folder by such a number.
pid_t outer_tid_of(const struct thread_set *set, const struct thread *thread);
