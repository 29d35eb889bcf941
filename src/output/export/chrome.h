// Exports the selection (the recorded events that the user's filters keep) in Chrome's JSON format for trace
// events, to the buffered writer `outlet`.
#pragma once
#include "output/export/trace.h"

MUST_USE bool chrome_write(struct selection *selection, struct outlet *outlet, struct error *err);
