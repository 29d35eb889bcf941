// Cuts a table to the top rows that make up some share of a column's sum.
#pragma once
#include "analysis/engine/table.h"

// Orders the rows by the column, and keeps them until they make up `percent` of its sum. The caller has just
// added a last column, for which the rows have no cell yet. It gets the running share, scaled so that 100% is
// `unit`.
void cumulative_cut(struct table *table, size_t column, double percent, int64_t unit);
