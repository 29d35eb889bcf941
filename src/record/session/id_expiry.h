// Keeps a long recording from growing with the stacks and the names of ranges that it has ever seen.
//
// Under --keep-last the recorder forgets their ids once in every span, so what is still in use gets new ones.
// A span later no old one can be on its way any more, and the writer is told which are still held.
#pragma once
#include "record/core/recording.h"

// All zeros at first.
struct id_expiry {
    int64_t renewed_at_ns; // in the result's time
    struct retired next;
};

// After a round of draining.
void id_expiry_tend(struct id_expiry *expiry, struct recording *recording, int64_t now_ns);
