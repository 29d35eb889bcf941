// Exports the selection (the recorded events that the user's filters keep) as Brendan Gregg's collapsed
// stacks: on each line the frames joined by ";", a space, and microseconds or bytes. With --group-by, the
// group's name comes before the frames.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool collapsed_write(struct selection *selection, struct outlet *outlet, struct error *err);

// Each frame is "function (module)", or "function (module:line)".
void collapsed_add_stack(buffer *out, const struct frame_label *frames, size_t count, bool with_lines);
