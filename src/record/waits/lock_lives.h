// Tells apart the locks that a process has had at the same address, one after the other. All zeros at first.
#pragma once
#include "common/base/idmap.h"
#include "store/file/ids.h"

struct lock_lives {
    struct idmap ends;   // by process and address: how many locks have ended there
    uint32_t generation; // how often that table has been emptied
};

// Notes that the lock at this address has been freed. `process` is an id in the result, not a pid.
void lock_lives_end(struct lock_lives *lives, process_id process, uint64_t address);
// Changes when the lock at this address ends.
uint64_t lock_lives_count(const struct lock_lives *lives, process_id process, uint64_t address);
void lock_lives_fini(struct lock_lives *lives);
