// The source of the time for which tasks, such as asyncio's, are suspended. It takes no records: it looks at
// the program's memory from outside, which cannot harm it, and is the same whether plait launched it or
// attached. task_library.h explains a look.
#pragma once
#include "record/core/process.h"

extern struct event_source task_source;

// When the next round of draining should begin at the latest, on CLOCK_MONOTONIC; INT64_MAX if there are no
// tasks.
int64_t task_source_next_look_ns(const struct recording *recording);
// Call this before a record changes the process's ranges.
void task_source_catch_up(struct process *process);
