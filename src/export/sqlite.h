// The tables of `plait query`, as an SQLite file.
#pragma once
#include "export/outlet.h"
#include "query/selection.h"

MUST_USE bool sqlite_write(struct selection *selection, struct outlet *outlet, struct error *err);
