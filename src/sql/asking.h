// Runs a user's SELECT. It sees only a copy of the selected events, and can reach no file.
#pragma once
#include "query/selection.h"

// Every column is one of text, with numbers as JSON.
MUST_USE bool sql_ask(struct selection *selection, const char *sql, struct table *out, struct error *err);
