// Helpers for the files that load the tables of a result file. The file may be damaged, so every value is
// checked.
#pragma once
#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "store/file/chunk_rows.h"
#include "store/read/result.h"

// Sums and differences of what a damaged file holds must not overflow.
#define LARGEST_TIME_NS (INT64_C(1) << 56)

// The state of result_open while it reads the tables.
struct loading {
    struct result *result;
    sqlite3_stmt *row;
    text_vec modules;
    struct idmap ranges, paths, hosts_of_pids, nodes;
};

static inline int64_t integer(const struct loading *in, int column)
{
    return sqlite3_column_int64(in->row, column);
}

static inline int64_t integer_or(const struct loading *in, int column, int64_t otherwise)
{
    return sqlite3_column_type(in->row, column) == SQLITE_NULL ? otherwise : integer(in, column);
}

static inline int64_t time_or(const struct loading *in, int column, int64_t otherwise)
{
    return MAX(0, MIN(integer_or(in, column, otherwise), LARGEST_TIME_NS));
}

// Masks secrets such as passwords in place, if the result was opened by result_open_masked.
void mask_if_asked(struct result *result, enum text_kind kind, buffer *text);
// The text of a column, masked likewise and interned.
const char *text_of_kind(const struct loading *in, int column, enum text_kind kind);

static inline const char *text(const struct loading *in, int column)
{
    return text_of_kind(in, column, TEXT_PLAIN);
}

static inline bool is_below(int64_t id, size_t count)
{
    return id >= 0 && (uint64_t)id < count;
}

// Ids are dense, so each row must be the next.
static inline bool is_next(const struct loading *in, size_t count)
{
    return integer(in, 0) == (int64_t)count;
}

// The same for a table in which --keep-last may have left gaps. Its rows get indices in place of their ids.
static inline bool take_next(const struct loading *in, enum sparse_table table, size_t count)
{
    if (in->result->keep_last_ns)
        idmap_put(&in->result->indices[table], (uint64_t)integer(in, 0), (uint32_t)count);
    return in->result->keep_last_ns || is_next(in, count);
}

// The index in the result's array for an id in the file, or 0 if that row was deleted.
static inline int64_t index_of(const struct result *result, enum sparse_table table, int64_t id)
{
    return result->keep_last_ns ? idmap_get(&result->indices[table], (uint64_t)id) : id;
}

static inline bool damaged(struct error *err)
{
    return error_set(err, "the file is damaged");
}

// Each takes one row, and fails if that is damaged.
bool load_label(struct loading *in);
bool load_context(struct loading *in);
bool load_open_ranges(struct loading *in);
