// Says which thread of a process has ended a wait, and in what role. It keeps only the latest release of each
// object, and forgets old objects, since the record of a wait follows soon after that of its release.
#pragma once
#include "common/base/idmap.h"
#include "common/base/vec.h"
#include "record/pools/worker.h"

struct wake {
    uint64_t object;
    int64_t time_ns;
    pid_t tid;                  // of the thread that has released the object
    const struct library *pool; // that thread's; may be NULL
    enum worker_role role;      // its role in that pool
};

struct wake_generation {
    struct idmap by_object; // the position in `wakes`, from 1
    VEC(struct wake) wakes;
};

// All zeros at first.
struct wakes {
    struct wake_generation current, previous;
};

// A number that a wait and the release that ends it have in common.
uint64_t wakes_object_of(struct wire_target target);
void wakes_add(struct wakes *wakes, struct wake wake);
// The latest release of the object, if that was at `since_ns` or later; else NULL.
const struct wake *wakes_find(const struct wakes *wakes, uint64_t object, int64_t since_ns);
void wakes_fini(struct wakes *wakes);
