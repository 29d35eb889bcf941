// Sums waits by site: the line that waited, and the object that it waited for. For each site it also finds
// the function that is to blame, which is the one that ended most of the waiting by releasing the object.
//
// A wait is idle if its thread has nothing to do, as a pool's worker between tasks. The releaser is the
// thread that ended a wait.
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
    // The time that probably slowed the program down. It is that of the waits that are not idle, and that are
    // inside an NVTX range, left a CPU unused, or count in `starved_ns`.
    int64_t costly_ns;
    int64_t starved_ns; // in which a main thread waited for the results of other threads
    int64_t alone_ns;   // spent waiting for something outside the program, while no thread was running
    int64_t stuck_ns, stuck_threads; // of the waits that a hung program was left in
    int64_t estimated;               // how many of the waits also stand for others, which were not recorded
};

struct wait_site {
    struct wait_site_key key;
    enum wait_kind kind;
    const char *object; // its name, for people
    struct wait_sums sums;
    int64_t idle_ns, max_ns, first_ns, last_ns;
    const char *type; // the object's type if the stack tells that better, such as "SimpleQueue"; else NULL
    bool is_idle;     // mostly a wait for work to arrive
    bool has_main_thread;                // a main thread has waited here
    bool is_exclusion, may_be_exclusion; // the object is, or may be, used as a mutex rather than as a signal
    // The function that released the object, and the one that the releasing thread was mostly in during the
    // wait. Their `function` is NULL if they are not known.
    struct frame_label released_by, meanwhile;
    thread_id releaser;
};

typedef VEC(struct wait_site) wait_site_vec;

// Sorts the costliest sites first, and idle ones last.
MUST_USE bool wait_sites_find(struct selection *selection, wait_site_vec *out, struct error *err);
// Joins the sites that differ only in their object: a loop that waits for a hundred futures becomes one.
// `key.object` becomes the number of locks or files.
void wait_sites_join(const wait_site_vec *sites, wait_site_vec *out);
