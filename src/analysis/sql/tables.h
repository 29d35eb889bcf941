// Creates and fills the tables of docs/sql.md, in a database of their own. They hold the events that the
// user's filters keep (the selection). The recording's own SQLite tables are not offered, since they are
// packed and may change.
#pragma once
#include "analysis/engine/selection.h"

// A set of tables has a bit for each.
#define SQL_ALL_TABLES UINT64_MAX

// Creates all the tables, without rows.
MUST_USE bool sql_tables_create(sqlite3 *database, struct error *err);
// The set of tables to fill for a statement. SQLite's authorizer would miss one that only a USING reads.
uint64_t sql_tables_named_in(const char *sql);
MUST_USE bool sql_tables_fill(sqlite3 *database, struct selection *selection, uint64_t tables,
                              struct error *err);
