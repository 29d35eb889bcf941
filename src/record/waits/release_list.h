// The releases of one object (such as the unlocks of a lock), by time. They split a wait for that object into
// *stretches*, each of which is blamed on the release that ends it.
//
// With n threads in a queue each wait spans n releases, so keeping them all would take n² events. Releases
// that end only a small part of a wait are therefore joined. One of them stands for all, and is drawn with a
// chance in proportion to the length of its stretch. Long holds thus stay exact, and the sums of short ones
// are right on average.
#pragma once
#include "common/base/vec.h"
#include "store/file/model.h"

struct release {
    int64_t time_ns;
    thread_id thread;
    stack_id stack;
};

typedef VEC(struct release) stretch_vec; // each ends the stretch that began at the one before

// All zeros at first.
struct release_list {
    stretch_vec releases;
    size_t count_after_joining;
};

void release_list_add(struct release_list *list, struct release release);
// The list must not be empty.
int64_t release_list_latest_ns(const struct release_list *list);
// Sets `out` to the releases by other threads during the wait.
void release_list_split(const struct release_list *list, const struct wait_event *wait, stretch_vec *out);
void release_list_fini(struct release_list *list);
