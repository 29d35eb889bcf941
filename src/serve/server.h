// The viewer's HTTP server, on libmicrohttpd, with a thread for each connection.
#pragma once
#include "serve/guard.h"
#include "serve/routes.h"

// All zeros at first, but for the site.
struct server {
    struct site site;
    struct guard guard;
    struct MHD_Daemon *daemon;
    char *url; // with the token
};

// Port 0 is any that is free.
MUST_USE bool server_start(struct server *server, const char *host, uint16_t port, struct error *err);
// Waits for the requests that are being answered.
void server_fini(struct server *server);
