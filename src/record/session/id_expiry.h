// Keeps a long recording from growing with the stacks and the names of NVTX ranges that it has ever seen.
//
// Under --keep-last the recorder (the `plait record` process) forgets their ids once in every span of that
// length, so what is still in use gets new ones. A span later, no event that is still to be written can have
// an old id, except those that the recorder has kept ("held"). The writer is told which those are, and
// deletes ("sweeps") the other old rows that no event refers to.
#pragma once
#include "record/core/recording.h"

// All zeros at first.
struct id_expiry {
    int64_t renewed_at_ns; // in the result's time
    // For each table, the last id that is old at the next renewal, and the ids that are held.
    struct retired next;
};

// Call this each time that the processes' ring buffers have been read.
void id_expiry_update(struct id_expiry *expiry, struct recording *recording, int64_t now_ns);
