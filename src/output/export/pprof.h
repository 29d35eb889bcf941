// Exports the selection (the recorded events that the user's filters keep) as pprof's gzipped profile.proto.
// Each recorded metric, such as CPU time or allocated bytes, becomes a sample type.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool pprof_write(struct selection *selection, struct outlet *outlet, struct error *err);
