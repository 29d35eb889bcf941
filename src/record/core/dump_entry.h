// A thread or an asyncio task at one moment, for `plait dump`. It is kept in memory, and its ids are the
// result's.
#pragma once
#include "common/base/vec.h"
#include "common/wire/records.h"
#include "store/file/model.h"

struct dump_entry {
    struct wire_dump_entry seen;
    thread_id thread;
    stack_id stack;
    object_id object;    // 0 unless it waits
    enum wait_kind kind; // of that wait
};

typedef VEC(struct dump_entry) dump_entry_vec;
