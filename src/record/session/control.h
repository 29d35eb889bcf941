// The socket by which `plait control` reaches a running recording. Its name is in the result, the SQLite file
// that is being recorded. Each side talks to its own user only. A request and its answer are one message
// each.
#pragma once

#include "common/base/buffer.h"
#include "common/base/cleanup.h"
#include "common/base/error.h"

#define CONTROL_META_KEY "control"

enum control_action {
    CONTROL_PAUSE,
    CONTROL_RESUME,
    CONTROL_STOP,
    CONTROL_STATUS,
    CONTROL_MARK,
    CONTROL_SNAPSHOT,
    CONTROL_ACTION_COUNT
};

struct control_request {
    uint32_t action;
    uint32_t kills;  // with a stop: ends a program that plait started
    char text[1024]; // a mark's message
};

// CONTROL_WAITING is outside the NVTX range that --capture-range names.
enum control_state {
    CONTROL_RECORDING,
    CONTROL_PAUSED,
    CONTROL_WAITING,
    CONTROL_STOPPED,
    CONTROL_STATE_COUNT
};

struct control_answer {
    uint32_t state;
    int32_t pid; // the program's
    int64_t elapsed_ns, processes;
};

struct control_client {
    int fd;
    bool has_asked;
    struct control_request request;
    int64_t connected_ns;
    uint64_t ticket; // for a snapshot, the writer's ticket for the commit that it waits for; else 0
};

struct control_server {
    int fd;
    char name[32];
    VEC(struct control_client) clients;
};

MUST_USE bool control_open(struct control_server *server, struct error *err);
// Takes in connections and requests. Never waits.
void control_receive(struct control_server *server);
// Sends the answer and closes the connection. The next control_receive removes the client.
void control_answer(struct control_client *client, const struct control_answer *answer);
void control_close(struct control_server *server);

// The client's side. Waits for the answer.
MUST_USE bool control_ask_about(const char *result, const struct control_request *request,
                                struct control_answer *out, struct error *err);
