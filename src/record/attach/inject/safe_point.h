// Whether a thread can call dlopen where it stands: it must hold no lock of libc's, the loader's or an
// allocator's.
//
// Its whole native stack says so. The program's own code is safe unless libc, the loader or an allocator has
// called it. Inside those, a thread is safe only in a system call that waits.
#pragma once
#include <elfutils/libdw.h>

#include "native/symbols/code_range.h"
#include "native/symbols/image.h"
#include "record/attach/inject/halt.h"
#include "record/attach/objects.h"
#include "record/waits/task_state.h"

struct known_object {
    bool is_known, is_system, is_loader, is_allocator;
    struct image *image; // may be NULL
    Dwarf_CFI *cfi;
    struct code_range greenlet_entry; // where a greenlet's stack ends, if this is greenlet's module
};

struct safe_points {
    struct remote_objects *objects;
    pid_t pid;
    const char *agent_path;
    VEC(struct known_object) known; // in the order of the objects
    buffer stack;
};

// WAKING_HARMS means that the thread is not to be stopped.
enum waking {
    WAKING_HARMS,
    WAKING_RESTARTS,  // its call goes on afterwards
    WAKING_IS_RETRIED // it gets EINTR, which its caller takes care of
};

// What stopping a thread that is asleep in this call would do to it.
enum waking safe_points_judge_waking(struct safe_points *points, const struct task_call *call,
                                     bool has_just_begun);
bool safe_points_is_at_one(struct safe_points *points, const struct halt *held);
void safe_points_fini(struct safe_points *points);
