// Carries warnings from a helper process, which samples the target from outside or injects into it, to the
// process that writes the result. `link` is the socket between the two.
#pragma once
#include "record/core/catalog.h"

void helper_warnings_send(int link, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Puts the warnings that have come into the result, through its `catalog`. Fails once the helper has closed
// the link.
bool helper_warnings_take(int link, struct catalog *catalog);
