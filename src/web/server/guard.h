// Who may talk to the server. The page can start programs, so a request must have the token, and must not be
// one that another site has made a browser send.
#pragma once
#include <stdbool.h>

#include "common/base/cleanup.h"
#include "common/base/error.h"

struct guard {
    char token[33];   // a random secret, which begins the path of the viewer's address
    const char *host; // as the user named it
    bool is_loopback;
};

MUST_USE bool guard_init(struct guard *guard, const char *host, bool is_loopback, struct error *err);
// What follows "/TOKEN/" in the path; NULL if it does not begin so.
const char *guard_path(const struct guard *guard, const char *path);
// Checks the headers Host and Origin, which may be NULL. Any port will do, since one may be forwarded.
bool guard_admits(const struct guard *guard, const char *host, const char *origin);
