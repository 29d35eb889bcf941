// Exports the selection (the recorded events that the user's filters keep) in speedscope's JSON format, with
// one profile for each group of --group-by.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool speedscope_write(struct selection *selection, struct outlet *outlet, struct error *err);
