// Gets the rows out of the chunks that a statement selects.
#pragma once
#include "common/base/alloc.h"
#include "store/file/columns.h"
#include "store/file/database.h"
#include "store/file/model.h"

// Unpacks the columns `count, data`, which begin at `column`. NULL if they are damaged.
int64_t *chunk_rows_unpack(sqlite3_stmt *row, int column, size_t width, size_t *count);

// `sql` gives the kind, count and data of chunks of events. Their ids are not checked.
MUST_USE bool chunk_rows_each(sqlite3 *database, const char *sql,
                              void (*visit)(void *context, enum event_kind kind, const int64_t *row),
                              void *context);
