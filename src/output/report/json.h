// Writes tables and totals as JSON, for the command line and for the browser viewer. A view is one kind of
// report, such as hotspots, and a selection is the recorded events that the user's filters keep.
// `with_internals` adds the columns that only the viewer needs. docs/commands.md describes the fields.
#pragma once
#include "analysis/engine/selection.h"
#include "common/base/json_writer.h"

// With `with_internals`, which is for the viewer, the functions here also write internal columns.

void json_seconds(struct json *json, int64_t time_ns);
void json_write_cell(struct json *json, const struct table *table, const struct column *column,
                     const struct cell *cell, bool with_internals);
// Writes a row's cells as members of the object that is open.
void json_write_members(struct json *json, const struct table *table, const struct row *row,
                        bool with_internals);
// Writes the member "columns": the name, heading and type of each column that has a heading.
void json_write_column_list(struct json *json, const struct table *table);
void json_write_totals(struct json *json, const struct selection *selection);

// Opens a report's object, with its schema and the view's name.
void json_begin_report(struct json *json, const char *view);
// Writes the table's rows, the rows of its second table (`appendix`) if it has one, and the warnings. Then it
// closes the report's object.
void json_end_report(struct json *json, const struct table *table, const warning_vec *warnings,
                     bool with_internals);
