// The list of all sources of events. A source is a table of callbacks that turns one family of records from
// the profiled processes, such as CPU samples or waits, into events in the result.
#pragma once
#include "record/core/recording.h"

// Fills the recording's list, and gives each source its state.
void sources_init(struct recording *recording);
void sources_fini(struct recording *recording);
