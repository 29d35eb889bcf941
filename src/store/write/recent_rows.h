// Gives ids to the rows of a result file's table that can grow without end, such as the locks and files that
// threads wait for. It remembers a bounded number by their keys, and under --keep-last, which discards old
// events, deletes those that have fallen out of use. All zeros at first. One thread at a time.
#pragma once
#include "common/base/idmap.h"
#include "store/write/writer.h"

struct recent_row {
    uint64_t key;
    uint32_t id;
};

struct recent_rows {
    uint32_t count;
    struct idmap by_key;
    bool expires;
    int64_t swept_at_ns;
    VEC(struct recent_row) written;
    struct idmap used; // ids, since the last sweep
};

// The id for the key, or 0 if the caller is to add it.
uint32_t recent_rows_find(struct recent_rows *rows, uint64_t key);
// Returns a new id. The caller writes the row.
uint32_t recent_rows_add(struct recent_rows *rows, uint64_t key);
// Keeps a row from expiring, because something that is still open, such as a wait, refers to it.
void recent_rows_use(struct recent_rows *rows, uint32_t id);
// Call this before the first row, and then now and then. `keep_ns` is 0 to keep all.
void recent_rows_expire(struct recent_rows *rows, struct store_writer *writer, enum store_table table,
                        int64_t keep_ns, int64_t now_ns);
void recent_rows_fini(struct recent_rows *rows);
