// Exports the selection (the recorded events that the user's filters keep) as an SQLite file, with the tables
// that `plait query` offers.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool sqlite_write(struct selection *selection, struct outlet *outlet, struct error *err);
