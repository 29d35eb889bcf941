// Discards the old events of a result that is being written, for --keep-last.
//
// What still holds afterwards is carried on: the blocks that are live, and the last value of each counter and
// of each size of a process. Readers hide the rest of what is older, so chunks need only go as wholes.
#pragma once
#include "common/base/idmap.h"
#include "store/file/database.h"
#include "store/file/model.h"

struct pruning {
    int64_t keep_ns;           // 0 to keep all
    int64_t due_ns;            // in the result's time
    struct idmap open_until_s; // by thread, for those that had a range open
};

// Within a transaction. Does nothing until enough has grown old, unless this is the last time. `growing` has
// for each kind the id of a chunk that will be written again, or 0.
MUST_USE bool pruning_run(struct pruning *pruning, sqlite3 *database, const int64_t growing[EVENT_KIND_END],
                          bool is_last);
// The second half of that.
MUST_USE bool pruning_threads(struct pruning *pruning, sqlite3 *database, int64_t before_ns);

static inline bool pruning_carries_over(enum event_kind kind)
{
    return event_descriptor(kind)->carry_over != CARRY_NOTHING;
}
