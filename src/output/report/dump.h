// Every thread and asyncio task of a process at one moment, as `plait dump` prints it.
#pragma once
#include "output/report/report.h"
#include "record/core/dump_entry.h"

// Makes a table with a row for each thread, and as its appendix one with a row for each task.
void dump_build(struct selection *selection, const dump_entry_vec *dump_entries, struct table *out);
// `report` has that table, and no view.
void dump_write_text(const struct report *report, buffer *out);
void dump_write_json(const struct report *report, buffer *out);
