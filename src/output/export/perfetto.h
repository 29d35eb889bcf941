// Perfetto's protobuf of track events.
#pragma once
#include "output/export/trace.h"

MUST_USE bool perfetto_write(struct selection *selection, struct outlet *outlet, struct error *err);
