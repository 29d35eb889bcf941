// Writes the timeline's tracks, one for each thread, as JSON, in the compact form that viewer/types.js
// describes.
#pragma once
#include "analysis/views/thread_tracks.h"

// Appends a JSON object.
MUST_USE bool timeline_write(struct timeline_index *index, struct selection *selection,
                             struct timeline_window window, buffer *out, struct error *err);
