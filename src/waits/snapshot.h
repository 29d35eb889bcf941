// Takes the stacks of a thread that is blocked, from outside, by what its slot says.
#pragma once
#include "record/process.h"

// Sets `out` to the WIRE_WAIT record that the agent would send if the wait ended now, but for its
// times. It has no stacks if the process's memory cannot be read. `slot` is a copy.
void snapshot_wait(struct process *process, const struct wire_wait_slot *slot, buffer *out);
