// The watcher's end of one process's ring, through which it sends what an agent would.
#pragma once
#include "common/base/idmap.h"
#include "common/cpython/frames.h"
#include "common/preload/setting.h"
#include "common/wire/records.h"

struct feed {
    struct wire_shared *shared;
    struct ring ring;
    struct idmap sent_codes;
};

struct feed_part {
    const void *bytes;
    size_t size;
};

// Fills in the rest of `hello`, and sends it with the process's command.
bool feed_open(struct feed *feed, const struct launch_setting *setting, struct wire_hello hello, int proc_fd);
void feed_close(struct feed *feed);

// One record of several parts. If the ring is full, it is counted as lost.
bool feed_send_parts(struct feed *feed, enum wire_kind kind, const struct feed_part *parts, size_t count);
bool feed_send(struct feed *feed, enum wire_kind kind, const void *bytes, size_t size);
// For a walk's `identify`: sends the code object if it is new.
uint64_t feed_identify(struct feed *feed, const struct cpython_walk *walk, const struct cpython_code *code);
// NULL if there are too few.
struct wire_wait_slot *feed_slot(struct feed *feed, uint32_t index);
