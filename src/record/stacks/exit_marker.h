// Puts the marker [exit] into the stacks of an interpreter that is shutting down.
#pragma once
#include "record/stacks/native_stack.h"

// `locations` is the whole stack from the leaf, with the frames of `native` among them. The marker goes just
// under the function that shuts the interpreter down.
void exit_marker_insert(struct catalog *catalog, const struct native_stack *native, id_vec *locations);
