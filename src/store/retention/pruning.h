// Discards the old events of a result file that is being written, for --keep-last. The "span" is the last
// `keep_ns`, which is kept.
//
// A chunk of events is deleted only as a whole, and readers hide the old events in those that stay. What is
// still true of the deleted ones is written back, as each kind's `carry_over` says: the heap blocks that are
// live, and the last value of each counter and of each memory size.
#pragma once
#include "common/base/idmap.h"
#include "store/file/database.h"
#include "store/file/model.h"

struct pruning {
    int64_t keep_ns; // 0 to keep all
    int64_t due_ns;  // the next round is run once the span begins after this time
    // By thread with an open NVTX range: it stays until the span begins at this second.
    struct idmap open_until_s;
};

// Within a transaction. Does nothing until enough has grown old, unless this is the last time. `growing` has
// for each kind the id of a chunk that will be written again, or 0.
MUST_USE bool pruning_run(struct pruning *pruning, sqlite3 *database, const int64_t growing[EVENT_KIND_END],
                          bool is_last);
// The last step of pruning_run: deletes the threads and processes that ended before `before_ns`.
MUST_USE bool pruning_threads(struct pruning *pruning, sqlite3 *database, int64_t before_ns);

static inline bool pruning_carries_over(enum event_kind kind)
{
    return event_descriptor(kind)->carry_over != CARRY_NOTHING;
}
