// Waits by object and call site, each with the function that is to blame for most of its time.
#pragma once
#include "analysis/engine/selection.h"

// Has no padding.
struct wait_site_key {
    struct frame_label frame;
    object_id object;
    group_id group;
    int64_t process;
};

// What can be summed over sites.
struct wait_sums {
    int64_t wait_ns, count, unfinished;
    int64_t costly_ns;               // inside a range, with a CPU to spare, or starved; and not idle
    int64_t starved_ns;              // of a main thread, for what other threads make
    int64_t alone_ns;                // for something outside the program, while that did nothing else
    int64_t stuck_ns, stuck_threads; // in the waits that a hung program was left in
    int64_t estimated;               // events that stand for others too
};

struct wait_site {
    struct wait_site_key key;
    enum wait_kind kind;
    const char *object; // a label
    struct wait_sums sums;
    int64_t idle_ns, max_ns, first_ns, last_ns;
    const char *type; // if its stack tells that better than its object
    bool is_idle, is_mains, is_exclusion, may_be_exclusion;
    // Their functions are NULL if they are not known. The second is what the releaser was mostly in.
    struct frame_label released_by, meanwhile;
    thread_id releaser;
};

typedef VEC(struct wait_site) wait_site_vec;

// Idle ones come last, and the costliest first.
MUST_USE bool wait_sites_find(struct selection *selection, wait_site_vec *out, struct error *err);
// Joins those that differ only in their object: a loop that waits for a hundred futures is one place.
// `key.object` becomes the number of locks or files.
void wait_sites_join(const wait_site_vec *sites, wait_site_vec *out);
