// The resident size of several processes together, in which a page that they share counts once.
#pragma once
#include "analysis/engine/levels.h"

// Adds it as a series for each group, or as one. `out_knows_overlap` may be NULL. It is set to false if the
// recording says nothing of shared pages, which then count once for each process.
MUST_USE bool resident_read_levels(struct levels *levels, struct selection *selection, bool by_group,
                                   bool *out_knows_overlap, struct error *err);
