// Sends records about one watched process to the recorder, which writes the result. They go through a ring
// buffer in shared memory, in the same form as those of the agent (the library that plait otherwise loads
// into a program). The sender here is the watcher, which reads the program from outside.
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

// Connects to the recorder. Fills in the rest of `hello`, the message that announces the process, and sends
// it with the process's command line.
bool feed_open(struct feed *feed, const struct launch_setting *setting, struct wire_hello hello, int proc_fd);
void feed_close(struct feed *feed);

// One record of several parts. If the ring is full, it is counted as lost.
bool feed_send_parts(struct feed *feed, enum wire_kind kind, const struct feed_part *parts, size_t count);
bool feed_send(struct feed *feed, enum wire_kind kind, const void *bytes, size_t size);
// Returns the id by which records refer to a code object, and sends its description if it is new. It serves
// as the `identify` callback of a stack walk.
uint64_t feed_identify(struct feed *feed, const struct cpython_walk *walk, const struct cpython_code *code);
// The place in shared memory where one thread's current wait is published. NULL if `index` is beyond the
// last.
struct wire_wait_slot *feed_slot(struct feed *feed, uint32_t index);
