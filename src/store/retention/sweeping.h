// Deletes the stacks, contexts and labels that nothing refers to any more, as --keep-last discards old
// events. A label is the name and attributes of an NVTX range, and a context is the ranges that are open at
// an event.
#pragma once
#include "common/base/vec.h"
#include "store/file/database.h"

enum swept_table { SWEPT_STACKS, SWEPT_CONTEXTS, SWEPT_LABELS, SWEPT_COUNT };

// For each table, the code that records the events promises that no event to come names an id up to `last`,
// except those in `held`.
struct retired {
    struct {
        uint32_t last;
        id_vec held;
    } of[SWEPT_COUNT];
};

void retired_fini(struct retired *retired);

// Within a transaction, after all earlier events have been written.
MUST_USE bool sweeping_run(const struct retired *retired, sqlite3 *database);
