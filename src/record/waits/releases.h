// Remembers who released what, in all processes, and splits each wait at the releases of its object. Each
// *stretch* of the wait is blamed on the release that ends it. All zeros at first.
//
// Records are read from the processes in *rounds*. Events go to the result through the `gate`, which drops
// those from times that are not to be recorded, such as a pause.
#pragma once
#include "common/base/idmap.h"
#include "common/wire/waits.h"
#include "record/core/gate.h"
#include "record/waits/lock_lives.h"
#include "record/waits/release_list.h"
#include "record/waits/servers.h"

struct shared_wait {
    struct wire_target target;
    struct wait_event event;
    bool lacks_stack; // it was seen from outside, in a process that may not be read
};

struct releases {
    struct idmap by_object;
    VEC(struct release_list) lists;
    VEC(uint64_t) keys; // one for each list
    // For socket pairs: from one end to the place of the other in `other_ends`, counted from 1.
    struct idmap by_socket;
    VEC(uint64_t) other_ends;
    struct idmap first_threads; // by pid
    // A release in another process may be read a round later than the wait.
    VEC(struct shared_wait) held;
    stretch_vec stretches; // of the wait at hand
    size_t old_held;       // how many of `held` are from the round before
    // What else is known of the objects that are waited for.
    struct lock_lives lives;
    struct servers servers;
};

// Whether an object of this kind has the same identity in all processes.
static inline bool releases_are_shared(uint32_t object)
{
    return object == WIRE_ON_DESCRIPTOR || object == WIRE_ON_NAMED_SEMAPHORE;
}

// `process` is an id in the result.
void releases_add(struct releases *releases, process_id process, struct wire_target target,
                  struct release release);
// Forgets the objects that have not been released since `time_ns`.
void releases_forget_before(struct releases *releases, int64_t time_ns);
void releases_add_socket_pair(struct releases *releases, const struct wire_socket_pair *pair);
// A wait for this pid is blamed on this thread.
void releases_add_child(struct releases *releases, pid_t pid, thread_id thread);

void releases_put_wait(struct releases *releases, struct gate *gate, process_id process,
                       struct wire_target target, const struct wait_event *wait);
// Writes the held waits that are a round old. Call it after each round, and with `all` before the gate is
// flushed.
void releases_settle(struct releases *releases, struct gate *gate, bool all);
void releases_fini(struct releases *releases);
