// Finds the target's descendants that have detached themselves before plait saw them, as after
// `sh -c 'setsid job &'`. Their parent has ended, they have left the process group, and they have exec'd, so
// orphans.h cannot know them.
//
// A process is a *candidate* if it started just as one of the target's processes ended, is in the target's
// control group, and now has a parent that can have adopted it. That much can also hold for a stranger. So a
// candidate is followed only if it has inherited the target's environment, and any other gets a warning.
#pragma once
#include <stdint.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/idmap.h"

struct detached_candidate {
    pid_t pid, parent;
    uint64_t start_ticks; // tells it from a later process with the same pid
    int tries;            // to read its environment
    int64_t cpu_ns;
    char name[16];
};

struct detached {
    // Of the target, as it was at the attach.
    buffer environment, control_group;
    id_vec ancestors;
    pid_t group, session;

    // The instants that the last listing of children and this one stand for.
    int64_t listed_at_unix_ns, listing_at_unix_ns;
    // The newest pid at two earlier instants. A search begins after the first.
    pid_t newest_pids[2];
    int64_t newest_at_unix_ns; // the second instant
    bool is_search_due;
    VEC(struct detached_candidate) candidates;
    int64_t measure_at_ns;
    int64_t missed_ns;                 // the CPU time of the candidates that were not followed
    struct detached_candidate busiest; // of those
};

void detached_init(struct detached *detached, pid_t target);
void detached_fini(struct detached *detached);

// Call this before the children of the watched processes are listed. That listing has all children that
// existed at `time_unix_ns`.
void detached_begin_listing(struct detached *detached, int64_t time_unix_ns);
// Says that one of the target's processes has ended, so that it may have left a child behind.
void detached_note_end(struct detached *detached);
// The same for a child that had ended when plait found it. It counts only if the child is new.
void detached_note_zombie(struct detached *detached, const char *stat);
// Call this after that listing. Adds the processes that are to be followed. `met` has the pids that plait
// knows already.
void detached_list(struct detached *detached, const struct idmap *met, id_vec *out);
// At the end of the recording, warns if candidates that were not followed have used CPU time. `link` is the
// socket to the process that writes the result.
void detached_warn(struct detached *detached, int link);
