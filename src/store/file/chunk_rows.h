// Unpacks the chunks that an SQL statement selects. A chunk is a compressed blob of many rows of integers.
#pragma once
#include "common/base/alloc.h"
#include "store/file/columns.h"
#include "store/file/database.h"
#include "store/file/model.h"

// Unpacks the columns `count, data`, which begin at `column`. NULL if they are damaged. Unless `maxima` is
// NULL, it gets each column's largest value.
int64_t *chunk_rows_unpack(sqlite3_stmt *row, int column, size_t width, size_t *count, uint64_t *maxima);

typedef void chunk_row_visitor(void *context, enum event_kind kind, const int64_t *row);

// `sql` gives the kind, count and data of chunks of events. Their ids are not checked.
MUST_USE bool chunk_rows_each(sqlite3 *database, const char *sql, chunk_row_visitor *visit, void *context);
// The same for all chunks of the kinds that `is_wanted` accepts.
MUST_USE bool chunk_rows_each_of_kinds(sqlite3 *database, bool (*is_wanted)(enum event_kind kind),
                                       chunk_row_visitor *visit, void *context);
