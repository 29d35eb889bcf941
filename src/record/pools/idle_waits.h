// Tells a worker's waits for work from those within a task. Either may be for a condition variable, a
// semaphore or a futex. But a wait for work lasts until a call hands some over, so a pool's objects and
// stacks for that are soon known.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "store/file/ids.h"

// What is kept for a pool. All zeros at first.
struct idle_waits {
    struct idmap objects, stacks;
};

void idle_waits_add(struct idle_waits *waits, uint64_t object, stack_id stack);
bool idle_waits_has_object(const struct idle_waits *waits, uint64_t object);
// One of the two is enough. Some workers wait on a new object each time, and others at many depths.
bool idle_waits_has_like(const struct idle_waits *waits, uint64_t object, stack_id stack);
void idle_waits_fini(struct idle_waits *waits);
