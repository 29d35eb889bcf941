// Chrome's trace events, as JSON.
#pragma once
#include "output/export/trace.h"

MUST_USE bool chrome_write(struct selection *selection, struct outlet *outlet, struct error *err);
