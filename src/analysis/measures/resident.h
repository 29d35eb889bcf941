// The resident size (RSS) of several processes together over time, in which a page that they share counts
// once.
#pragma once
#include "analysis/engine/levels.h"

// Adds that size to `levels`, as a curve (series) for each group of --group-by or as a single one. Only the
// processes that the user's filters keep count. `out_knows_overlap` may be NULL. It is set to false if the
// recording says nothing of shared pages, which then count once for each process.
MUST_USE bool resident_read_levels(struct levels *levels, struct selection *selection, bool by_group,
                                   bool *out_knows_overlap, struct error *err);
