#include "record/session/control.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/clock.h"
#include "store/file/database.h"

enum { MOST_CLIENTS = 64, TIMEOUT_S = 60 };

static socklen_t address_of(const char *name, struct sockaddr_un *out)
{
    *out = (struct sockaddr_un){.sun_family = AF_UNIX};
    int length = snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "plait-control-%.32s", name);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static bool is_our_user(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

bool control_open(struct control_server *server, struct error *err)
{
    uint64_t random;
    struct sockaddr_un address;
    if (getrandom(&random, sizeof random, 0) != sizeof random)
        return error_from_errno(err, "cannot get random numbers");
    snprintf(server->name, sizeof server->name, "%016" PRIx64, random);
    socklen_t length = address_of(server->name, &address);
    server->fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return (server->fd >= 0 && bind(server->fd, (struct sockaddr *)&address, length) == 0 &&
            listen(server->fd, MOST_CLIENTS) == 0) ||
           error_from_errno(err, "cannot make a socket for plait control");
}

static void disconnect(struct control_client *client)
{
    drop_fd(&client->fd);
    client->fd = -1;
}

static void receive(struct control_client *client)
{
    ssize_t size = recv(client->fd, &client->request, sizeof client->request, MSG_DONTWAIT);
    client->request.text[sizeof client->request.text - 1] = '\0';
    client->has_asked = size == sizeof client->request && client->request.action < CONTROL_ACTION_COUNT;
    if (!client->has_asked &&
        (size >= 0 || errno != EAGAIN || clock_now_ns() - client->connected_ns > TIMEOUT_S * SECOND))
        disconnect(client);
}

void control_receive(struct control_server *server)
{
    for (int i = 0; i < MOST_CLIENTS && server->fd >= 0; i++) {
        int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0)
            break;
        if (is_our_user(fd) && server->clients.count < MOST_CLIENTS)
            vec_push(&server->clients, {.fd = fd, .connected_ns = clock_now_ns()});
        else
            close(fd);
    }
    size_t kept = 0;
    vec_each (client, &server->clients) {
        if (client->fd >= 0 && !client->has_asked)
            receive(client);
        if (client->fd >= 0)
            server->clients.at[kept++] = *client;
    }
    server->clients.count = kept;
}

void control_answer(struct control_client *client, const struct control_answer *answer)
{
    send(client->fd, answer, sizeof *answer, MSG_DONTWAIT | MSG_NOSIGNAL);
    client->has_asked = false;
    disconnect(client);
}

void control_close(struct control_server *server)
{
    vec_each (client, &server->clients)
        disconnect(client);
    vec_fini(&server->clients);
    drop_fd(&server->fd);
    server->fd = -1;
}

// A recording that has only just begun has yet to write its socket's name, so this waits for a while.
static bool find_socket(const char *path, buffer *name, struct error *err)
{
    SCOPED(drop_database) sqlite3 *database = NULL;
    SCOPED(drop_vec) buffer other = {0};
    if (!database_open_to_peek(path, &database, err))
        return false;
    for (int64_t deadline_ns = clock_now_ns() + 2 * SECOND;; usleep(10000)) {
        if (database_read_meta(database, "complete", &other))
            return error_set(err, "its recording has ended");
        if (database_read_meta(database, CONTROL_META_KEY, name))
            return true;
        if (database_is_finished(database) || clock_now_ns() > deadline_ns)
            return error_set(err, "it is not being recorded");
    }
}

bool control_ask_about(const char *result, const struct control_request *request, struct control_answer *out,
                       struct error *err)
{
    SCOPED(drop_vec) buffer name = {0};
    if (!find_socket(result, &name, err))
        return false;
    struct sockaddr_un address;
    socklen_t length = address_of(buffer_text(&name), &address);
    SCOPED(drop_fd) int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_from_errno(err, "cannot make a socket");
    struct timeval timeout = {.tv_sec = TIMEOUT_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, length) != 0)
        return error_set(err, "it is not being recorded on this machine");
    if (!is_our_user(fd))
        return error_set(err, "it is being recorded by another user");
    ssize_t size = send(fd, request, sizeof *request, MSG_NOSIGNAL) < 0 ? 0 : recv(fd, out, sizeof *out, 0);
    if (size < 0 && errno == EAGAIN)
        return error_set(err, "its recorder has not answered for a minute");
    return (size == sizeof *out && out->state < CONTROL_STATE_COUNT) ||
           error_set(err, "its recording has ended");
}
