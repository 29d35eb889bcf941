// Bounds the texts that a result holds for code without a file, as --keep-last discards old events.
//
// The recorder gets such a text only once, and its functions can run again at any time. So the texts that no
// stack uses are not all deleted: those that were used last stay, up to a fixed size.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "store/file/database.h"

// All zeros at first.
struct text_expiry {
    id_vec files;     // in the order of their last use. One that is written again is added again
    size_t old_count; // the rest have come since the last run, so their stacks may be yet to come
};

// Within a transaction, after the stacks that are not needed have been deleted.
MUST_USE bool text_expiry_run(struct text_expiry *expiry, sqlite3 *database);
