// Finds a watched process's descendants whose parent ended before plait saw it, as after `sh -c 'job &'`.
//
// The kernel gives such a process to init or to a subreaper, and keeps no trace of where it came from. But it
// is new, and is still in its ancestor's process group while its new parent is not. A daemon leaves that
// group. Until it execs, its stack still begins at the address that the kernel drew for its ancestor.
#pragma once
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/base/vec.h"

struct orphan {
    pid_t pid, group;
    uint64_t stack_start; // 0 if its parent has the same, or if it may not be read
};

struct orphans {
    pid_t newest[2]; // the newest pid at the start of the last span of time, and of this one
    int64_t span_start_ns;
    bool has_searched; // since the last orphans_end_round
    VEC(struct orphan) found;
};

// Processes that exist by now are never listed.
void orphans_init(struct orphans *orphans);
void orphans_fini(struct orphans *orphans);

// Adds the orphans that have this process group or this start of the stack, and were started in about the
// last third of a second. Call it with the values of a watched process that has just reaped a child.
void orphans_list(struct orphans *orphans, pid_t group, uint64_t stack_start, id_vec *out);
void orphans_end_round(struct orphans *orphans);
