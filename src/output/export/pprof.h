// pprof's profile.proto, with a sample type for each metric that the result has.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool pprof_write(struct selection *selection, struct outlet *outlet, struct error *err);
