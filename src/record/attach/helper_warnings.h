// Carries warnings from the watcher or the injecting process to the result, over their link to the recorder.
#pragma once
#include "record/core/catalog.h"

void helper_warnings_send(int link, const char *code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
// Puts those that have come into the result. Fails once the helper has closed the link.
bool helper_warnings_take(int link, struct catalog *catalog);
