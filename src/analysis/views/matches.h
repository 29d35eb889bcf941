// The web viewer's search: which stacks pass through a function. The view sums those stacks, among the events
// that the user's filters keep.
#pragma once
#include "analysis/engine/selection.h"

// Whether a frame matches the query's patterns for the function (`through`) and its file (`through_file`).
// Without `through`, every stack matches.
bool stack_matches(const struct selection *selection, const frame_vec *frames);
