// The viewer's HTTP server, on libmicrohttpd, with a thread for each connection.
#pragma once
#include "web/server/guard.h"
#include "web/server/routes.h"

// All zeros at first, but for `listener`, which is -1.
struct server {
    struct site site;   // the results and the recording that requests are about
    struct guard guard; // checks each request's secret token, Host and Origin
    int listener;       // the socket, until the daemon takes it
    struct MHD_Daemon *daemon;
    char *url; // with the token
};

// Port 0 is any that is free. The guard then knows whether other machines can connect.
MUST_USE bool server_listen(struct server *server, const char *host, uint16_t port, struct error *err);
// Begins to answer. The site must have been set.
MUST_USE bool server_start(struct server *server, struct error *err);
// Waits for the requests that are being answered.
void server_fini(struct server *server);
