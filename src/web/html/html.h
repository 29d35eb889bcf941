// Exports the selection (the recorded events that the user's filters keep) as one HTML file. It holds the
// viewer's web page, and the JSON that the server would answer to the page's usual requests for views (kinds
// of report).
#pragma once
#include "analysis/engine/selection.h"
#include "output/export/outlet.h"

MUST_USE bool html_write(struct selection *selection, struct outlet *outlet, struct error *err);
