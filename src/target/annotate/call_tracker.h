// Makes an NVTX range of each Python call on one thread, for the class Profile. A thread's "tracker" pops
// only what it pushed, and pops all of that when it is disabled, so its ranges are always balanced.
#pragma once
#include "target/annotate/domain.h"

// From one enable() to its disable(). The trackers of all threads share it.
struct tracking {
    PyObject ob_base;
    struct domain *domain;
    bool linenos, annotate_cfuncs;
    atomic_bool has_ended;
};

MUST_USE bool call_tracker_init(void);

// A new reference. Calling it, as threading does with its profile function, tracks the calling thread.
PyObject *tracking_new(struct domain *domain, bool linenos, bool annotate_cfuncs);

// Tracks the calling thread, and returns its tracker.
PyObject *call_tracker_start(struct tracking *tracking);
// Ends the run. Other threads follow at their next call or return.
MUST_USE bool call_tracker_stop(PyObject *object);

// Profile's own methods, which get no range.
extern PyMethodDef profile_methods[];
enum { PROFILE_METHOD_COUNT = 5 };
