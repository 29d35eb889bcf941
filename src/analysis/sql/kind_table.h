// Makes the SQL table of a kind of event from its descriptor, which lists the kind's columns and the role of
// each, such as a time or a thread. The table has a row for each event that the user's filters keep: the
// columns that all events share, `duration_s`, and then the descriptor's columns from the value on.
#pragma once
#include "analysis/sql/event_cells.h"

// Appends the definitions of the columns, for CREATE TABLE.
void kind_table_define(const struct event_descriptor *descriptor, buffer *sql);
MUST_USE bool kind_table_fill(enum event_kind kind, struct event_cells *cells, struct inserts *row,
                              struct error *err);
