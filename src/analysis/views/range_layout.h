// The choices of columns for text output that the reports about NVTX ranges share. An instance is one run of
// a range, from its push to its pop.
#pragma once
#include "analysis/views/layout.h"

// Names a range whose name is empty.
void range_layout_adjust_name(struct shown_cell *cell);
// The column "domain", which is hidden if every row is in the default domain.
struct shown_column range_layout_domain(const struct shown_rows *rows);
// For a table with the columns of instance_add_columns. With `indents`, names show how instances nest.
void range_layout_choose_instance_columns(const struct shown_rows *rows, bool indents, shown_column_vec *out);
