// The state of a thread or an asyncio task at one moment, for `plait dump`. Entries are kept in memory only,
// and their ids refer to the rows of the result.
#pragma once
#include "common/base/vec.h"
#include "common/wire/records.h"
#include "store/file/model.h"

struct dump_entry {
    struct wire_dump_entry seen; // as plait read it from outside the process
    thread_id thread;
    stack_id stack;
    object_id object;    // the lock or other object that it waits on; else 0
    enum wait_kind kind; // of that wait
};

typedef VEC(struct dump_entry) dump_entry_vec;
