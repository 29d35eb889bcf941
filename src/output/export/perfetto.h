// Exports the selection (the recorded events that the user's filters keep) as a Perfetto trace, a protobuf of
// track events, to the buffered writer `outlet`.
#pragma once
#include "output/export/trace.h"

MUST_USE bool perfetto_write(struct selection *selection, struct outlet *outlet, struct error *err);
