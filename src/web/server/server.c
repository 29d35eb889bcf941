#include "web/server/server.h"

#include <errno.h>
#include <microhttpd.h>
#include <netdb.h>
#include <netinet/in.h>
#include <string.h>

#include "common/base/alloc.h"

enum {
    LONGEST_BODY = 256 << 10,
    ROOM_FOR_HEADERS = 128 << 10,
    MOST_CONNECTIONS = 128,
    IDLE_S = 120,
    TOO_LARGE = 413
};

static const char *header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

static enum MHD_Result send_response(struct MHD_Connection *connection, struct response *response)
{
    const char *const headers[][2] = {
        {"Content-Type", response->type},
        {"Content-Security-Policy",
         "default-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
        {"X-Content-Type-Options", "nosniff"},
        {"Referrer-Policy", "same-origin"},
        {"Cache-Control", "no-store"},
    };
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(response->body.count, response->body.at, MHD_RESPMEM_MUST_COPY);
    vec_fini(&response->body);
    if (!reply)
        return MHD_NO;
    for (size_t i = 0; i < sizeof headers / sizeof *headers; i++)
        MHD_add_response_header(reply, headers[i][0], headers[i][1]);
    enum MHD_Result queued = MHD_queue_response(connection, response->status, reply);
    MHD_destroy_response(reply);
    return queued;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *message)
{
    struct response response = {0};
    routes_refuse(&response, status, message);
    return send_response(connection, &response);
}

static enum MHD_Result add_parameter(void *parameters, enum MHD_ValueKind kind, const char *name,
                                     const char *value)
{
    (void)kind;
    vec_push((request_parameters *)parameters, {name, value ? value : ""});
    return MHD_YES;
}

// Is called once the headers are in. A request that is refused here has its body left unread.
static enum MHD_Result begin(const struct server *server, struct MHD_Connection *connection, const char *path,
                             const char *method, void **state)
{
    const char *length = header(connection, "Content-Length");
    if (!guard_admits(&server->guard, header(connection, "Host"), header(connection, "Origin")))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "this viewer answers only its own page");
    if (!guard_path(&server->guard, path))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "open the whole address that `plait view` printed");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0 && strcmp(method, "POST") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "this viewer takes GET and POST");
    if (header(connection, "Transfer-Encoding"))
        return refuse(connection, MHD_HTTP_LENGTH_REQUIRED, "a body needs a Content-Length");
    if (length && strtoull(length, NULL, 10) > LONGEST_BODY)
        return refuse(connection, TOO_LARGE, "the request is too large");
    *state = NEW(struct request);
    return MHD_YES;
}

// libmicrohttpd calls this for the headers, for each piece of the body, and once more at the end.
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *body, size_t *size,
                                  void **state)
{
    (void)version;
    const struct server *server = context;
    struct request *request = *state;
    if (!request)
        return begin(server, connection, path, method, state);
    if (*size) {
        buffer_add(&request->body, body, *size);
        *size = 0;
        return MHD_YES;
    }
    request->is_post = strcmp(method, "POST") == 0;
    request->path = guard_path(&server->guard, path);
    MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, add_parameter, &request->parameters);
    struct response response;
    routes_answer(&server->site, request, &response);
    return send_response(connection, &response);
}

static void on_completed(void *context, struct MHD_Connection *connection, void **state,
                         enum MHD_RequestTerminationCode why)
{
    (void)context, (void)connection, (void)why;
    struct request *request = *state;
    if (request) {
        vec_fini(&request->parameters);
        vec_fini(&request->body);
    }
    free(MOVE(*state));
}

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

// Sets `*bound` to the socket's address, which tells the port that the kernel chose if `port` is 0.
static bool listen_at(const char *host, uint16_t port, int *fd, union address *bound, struct error *err)
{
    char service[8];
    struct addrinfo *found;
    snprintf(service, sizeof service, "%u", port);
    int failure = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (failure)
        return error_set(err, "cannot listen on %s: %s", host, gai_strerror(failure));
    *fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool listens = *fd >= 0 && setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(*fd, found->ai_addr, found->ai_addrlen) == 0 && listen(*fd, MOST_CONNECTIONS) == 0 &&
                   getsockname(*fd, &bound->any, &(socklen_t){sizeof *bound}) == 0;
    failure = errno;
    freeaddrinfo(found);
    return listens || error_set(err, "cannot listen on port %u of %s: %s", port, host, strerror(failure));
}

bool server_listen(struct server *server, const char *host, uint16_t port, struct error *err)
{
    union address bound = {0};
    if (!listen_at(host, port, &server->listener, &bound, err))
        return false;
    bool is_v4 = bound.any.sa_family == AF_INET;
    bool is_everywhere = is_v4 ? !bound.v4.sin_addr.s_addr : IN6_IS_ADDR_UNSPECIFIED(&bound.v6.sin6_addr);
    bool is_loopback = is_v4 ? ntohl(bound.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                             : IN6_IS_ADDR_LOOPBACK(&bound.v6.sin6_addr);
    if (!guard_init(&server->guard, host, is_loopback, err))
        return false;
    char own[256] = "";
    const char *shown = is_everywhere && gethostname(own, sizeof own - 1) == 0 ? own : host;
    server->url = alloc_printf(strchr(shown, ':') ? "http://[%s]:%u/%s/" : "http://%s:%u/%s/", shown,
                               ntohs(bound.v4.sin_port), server->guard.token);
    return true;
}

bool server_start(struct server *server, struct error *err)
{
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, on_request,
        server, MHD_OPTION_LISTEN_SOCKET, server->listener, MHD_OPTION_NOTIFY_COMPLETED, on_completed, NULL,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)ROOM_FOR_HEADERS, MHD_OPTION_CONNECTION_LIMIT,
        (unsigned)MOST_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_S, MHD_OPTION_END);
    server->listener = -1;
    return server->daemon || error_set(err, "cannot start the server");
}

void server_fini(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
    if (server->site.run)
        run_free(server->site.run);
    if (server->site.results)
        result_list_free(server->site.results);
    drop_fd(&server->listener);
    free(server->url);
}
