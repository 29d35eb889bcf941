// speedscope's own format, with a profile for each group.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool speedscope_write(struct selection *selection, struct outlet *outlet, struct error *err);
