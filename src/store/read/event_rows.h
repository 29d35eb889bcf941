// Turns the packed events of a result file into rows that are safe to use. Each kind of event has a
// descriptor, which gives each column a role, such as a time or a thread's id.
#pragma once
#include "store/read/result.h"

// Unpacks the columns `count, data` of `statement`, and replaces each id by its index in the result's arrays.
// Returns NULL if they are damaged; the caller frees the rows.
int64_t *event_rows_unpack(const struct result *result, enum event_kind kind, sqlite3_stmt *statement,
                           size_t *count);
// The same, but the first `count` rows must exist and be valid. Any that follow are not checked.
int64_t *event_rows_unpack_valid(const struct result *result, enum event_kind kind, sqlite3_stmt *statement,
                                 size_t count);
// Whether every value fits the role of its column, so that an id can be used as an index.
bool event_rows_are_valid(const struct result *result, enum event_kind kind, const int64_t *rows,
                          size_t count);
