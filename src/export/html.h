// One file that is the viewer's page together with the answers to its first questions. It needs no server.
#pragma once
#include "export/outlet.h"
#include "query/selection.h"

MUST_USE bool html_write(struct selection *selection, struct outlet *outlet, struct error *err);
