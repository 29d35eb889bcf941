// Sums a selection's events into its buckets and totals. This is the one pass that every report starts from.
#pragma once
#include "analysis/engine/selection.h"

// The last step of selection_init. It also numbers the groups by their size.
MUST_USE bool buckets_fill(struct selection *selection, struct error *err);
