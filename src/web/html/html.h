// Exports a result as one HTML file: the viewer's page, and the server's answers to its usual requests.
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool html_write(struct selection *selection, struct outlet *outlet, struct error *err);
