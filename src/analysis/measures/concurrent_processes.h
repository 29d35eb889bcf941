// Chooses the processes whose live memory is added up.
//
// A process's blocks count as live if it still held them when it ended. But workers that ran one after the
// other never held theirs at the same time, so the sum over all of them would be too large. Of all the sets
// of processes that were alive at one moment, the one that held the most is chosen.
#pragma once
#include "analysis/engine/selection.h"

// Marks the chosen processes in `selection->counts_as_live`, and puts their sum in `selection->live_in_all`,
// unless all processes were alive together. Only blocks that the user's filters keep count. If the query
// groups by process, rank or host, each group has a set of its own.
MUST_USE bool concurrent_processes_choose(struct selection *selection, struct error *err);
