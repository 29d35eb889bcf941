// Runs a user's SELECT for `plait query`. The statement sees only a copy of the events that the user's
// filters keep, and can reach no file. The rows are handed over in batches, so that their number does not
// matter.
#pragma once
#include "analysis/engine/selection.h"
#include "analysis/engine/table.h"

// All zeros at first.
struct sql_answer {
    struct table batch; // the columns, and the rows that were read last
    bool has_ended;     // no rows follow those

    sqlite3 *database;
    sqlite3_stmt *statement;
    struct interner names, values;
};

// Also reads the first batch, which may have no rows.
MUST_USE bool sql_ask(struct selection *selection, const char *sql, struct sql_answer *out,
                      struct error *err);
// Replaces the batch by the next, which has at least one row.
MUST_USE bool sql_read_more(struct sql_answer *answer, struct error *err);
void sql_answer_fini(struct sql_answer *answer);
