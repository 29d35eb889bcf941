// Exports the selection (the recorded events that the user's filters keep) as the file that Python's pstats
// module loads: a marshalled dictionary of functions and their callers.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool pstats_write(struct selection *selection, struct outlet *outlet, struct error *err);
