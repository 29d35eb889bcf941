// What Python's pstats module loads: a marshalled dictionary of functions and their callers.
#pragma once
#include "export/outlet.h"
#include "query/selection.h"

MUST_USE bool pstats_write(struct selection *selection, struct outlet *outlet, struct error *err);
