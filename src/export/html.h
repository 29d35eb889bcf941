// One file that is the viewer's page together with the answers to its first questions. It needs no server.
#pragma once
#include "query/selection.h"

MUST_USE bool html_write(struct selection *selection, buffer *out, struct error *err);
