// The list of all sources of events. record/core/event_source.h says what a source is.
#pragma once
#include "record/core/recording.h"

// Fills the recording's list, and gives each source its state.
void sources_init(struct recording *recording);
void sources_fini(struct recording *recording);
