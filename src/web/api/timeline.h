// Writes the viewer's timeline as compact JSON, from the selection (the events that the user's filters keep).
// Each thread has a track, with its states in each bin of time, its waits, and lanes of ranges (spans of time
// that the program marks through NVTX or ITT). A lane is one line of bars, and each bar is a piece: one
// range, or a run of very short ones. viewer/types.js has the fields.
#pragma once
#include "analysis/views/thread_tracks.h"

// Appends a JSON object.
MUST_USE bool timeline_write(struct timeline_index *index, struct selection *selection,
                             struct timeline_window window, buffer *out, struct error *err);
