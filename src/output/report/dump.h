// Every thread and task of a process at one moment, as `plait dump` prints it.
#pragma once
#include "output/report/report.h"
#include "record/core/dump_entry.h"

// Makes a table with a row for each thread. A second table, its `appendix`, has a row for each task.
// `selection` supplies the recorded threads and stacks, and the user's choice of which frames to show.
void dump_build(struct selection *selection, const dump_entry_vec *dump_entries, struct table *out);
// For both functions, `report->table` is the table from dump_build, and `report->view` is unused.
void dump_write_text(const struct report *report, buffer *out);
void dump_write_json(const struct report *report, buffer *out);
