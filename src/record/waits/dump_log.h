// Takes the records by which `plait dump` learns where each thread and asyncio task is, and what it waits
// for.
//
// A record has what the thread or task is doing, then a wait, and then the stacks.
#pragma once
#include "record/core/process.h"

// Adds to the recording's `dump_entries`. Fails for a malformed record.
bool dump_log_take(struct process *process, const struct ring_record *record);
