// Chooses the processes whose live blocks are added up.
//
// A process's blocks are live if it held them as it ended. Workers that ran one after the other never held
// theirs together. So of all the sets of processes that were alive at one moment, the one that held most
// counts.
#pragma once
#include "analysis/engine/selection.h"

// Sets the selection's `counts_as_live` and `live_in_all`, unless all its processes were alive together. If
// the query groups by process, rank or host, each group has a set of its own.
MUST_USE bool concurrent_processes_choose(struct selection *selection, struct error *err);
