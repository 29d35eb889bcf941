// The viewer's search: which stacks pass through a function.
#pragma once
#include "analysis/engine/selection.h"

// Whether a frame matches the query's `through` and `through_file`. Without `through`, every stack matches.
bool stack_matches(const struct selection *selection, const frame_vec *frames);
