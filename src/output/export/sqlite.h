// The tables of `plait query`, as an SQLite file.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool sqlite_write(struct selection *selection, struct outlet *outlet, struct error *err);
