// Takes the stacks of a thread that is blocked, from outside, by what its slot says.
#pragma once
#include "cpython/threads.h"
#include "record/process.h"

// What the snapshots of one moment share. All zeros at first, but for the process.
struct snapshots {
    struct process *process;
    size_t taken;
    struct idmap by_pthread;
    VEC(struct cpython_search) searches;
};

// Sets `out` to the WIRE_WAIT record that the agent would send if the wait ended now, but for its
// times. It has no stacks if the process's memory cannot be read. `slot` is a copy.
void snapshots_take(struct snapshots *snapshots, const struct wire_wait_slot *slot, buffer *out);
void snapshots_fini(struct snapshots *snapshots);

// Completes the name and the identity of a descriptor or a path.
void snapshot_name_target(int proc_fd, pid_t pid, struct wire_wait *wait);
