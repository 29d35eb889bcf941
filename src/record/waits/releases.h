// Remembers who released what, in all processes, and gives each stretch of a wait to the release that
// ends it. All zeros at first.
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
    VEC(uint64_t) keys; // of the lists
    struct idmap by_socket;
    VEC(uint64_t) other_ends;
    struct idmap first_threads; // by pid
    // A release in another process may be read a round later than the wait.
    VEC(struct shared_wait) held;
    stretch_vec stretches; // of the wait at hand
    size_t old_held;       // how many are from the round before
    // What else is known of the objects that are waited for.
    struct lock_lives lives;
    struct servers servers;
};

// Whether its identity holds in all processes.
static inline bool releases_are_shared(uint32_t object)
{
    return object == WIRE_ON_DESCRIPTOR || object == WIRE_ON_NAMED_SEMAPHORE;
}

// `process` is an id in the result.
void releases_add(struct releases *releases, process_id process, struct wire_target target,
                  struct release release);
// Forgets the objects that have not been released since.
void releases_forget_before(struct releases *releases, int64_t time_ns);
void releases_add_socket_pair(struct releases *releases, const struct wire_socket_pair *pair);
// A wait for this pid goes to this thread.
void releases_add_child(struct releases *releases, pid_t pid, thread_id thread);

void releases_put_wait(struct releases *releases, struct gate *gate, process_id process,
                       struct wire_target target, const struct wait_event *wait);
// After each round of draining; with `all`, before the gate is flushed.
void releases_settle(struct releases *releases, struct gate *gate, bool all);
void releases_fini(struct releases *releases);
