// One file that is the viewer's page together with the answers to its first questions. It needs no server.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool html_write(struct selection *selection, struct outlet *outlet, struct error *err);
