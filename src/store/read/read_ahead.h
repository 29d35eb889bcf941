// Opens a result file on another thread, while the caller works on the one before. All zeros at first.
#pragma once
#include <pthread.h>

#include "store/read/result.h"

struct read_ahead {
    const char *path;
    struct result *result;
    struct error failure;
    pthread_t thread;
    bool has_thread;
};

void read_ahead_begin(struct read_ahead *ahead, const char *path);
// Waits until the result is open, and hands it to the caller. Another may then be begun.
MUST_USE bool read_ahead_take(struct read_ahead *ahead, struct result **out, struct error *err);
void read_ahead_fini(struct read_ahead *ahead);
