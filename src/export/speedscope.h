// speedscope's own format, with a profile for each group.
#pragma once
#include "export/outlet.h"
#include "query/selection.h"

MUST_USE bool speedscope_write(struct selection *selection, struct outlet *outlet, struct error *err);
