// Sums the events that the user's filters keep (the selection) into totals and into buckets, one for each
// stack and each group of --group-by. This is the one pass that every report starts from.
#pragma once
#include "analysis/engine/selection.h"

// The last step of selection_init. It also numbers the groups by their size.
MUST_USE bool buckets_fill(struct selection *selection, struct error *err);
