// The socket on which each new process announces itself, and hands over the shared memory with its ring
// buffer.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "common/base/vec.h"
#include "common/preload/setting.h"
#include "common/wire/records.h"

struct listener {
    int fd;
    char *file; // the path of a second socket, for processes in other network namespaces; NULL if it could
                // not be made
    int file_fd;
    // A random secret, which each announcement must have.
    uint64_t token;
    pid_t watcher;        // plait's helper, which announces the processes that it watches from outside; or 0
    VEC(int) connections; // those on which no message has come yet
};

// A process's announcement.
struct greeting {
    pid_t pid; // in our namespace
    struct wire_hello hello;
    int memory_fd; // the receiver closes it
};

// Fills in how to reach us in `setting`, which the profiled processes are given. Unless `neighbour` is 0, the
// socket is made in the network namespace of the process with that pid.
MUST_USE bool listener_open(struct listener *listener, pid_t neighbour, struct launch_setting *setting,
                            struct error *err);
// Never waits. Greetings from one process come in order, unless it changes its network namespace.
bool listener_next(struct listener *listener, struct greeting *out);
void listener_close(struct listener *listener);
