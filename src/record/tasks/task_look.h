// Reads a running program's Python objects from the recorder, for one look at its tasks (see task_library.h).
// Memory is copied a page at a time, and the copies serve until task_look_refresh.
#pragma once
#include "common/cpython/objects.h"
#include "record/attach/remote_memory.h"
#include "record/core/process.h"

typedef VEC(uint64_t) address_vec;

enum { TASK_MOST_FRAMES = 1024, TASK_MOST_LISTED = 1 << 22, TASK_IS_WEAK = 1 };

// The identities of the code objects that recent looks have met, which spares reading their names again.
struct known_codes {
    struct idmap by_header; // positions in `identities`, from 1
    VEC(uint64_t) identities;
};

struct task_look {
    struct cpython_walk walk; // its code objects are made known to the process
    uint64_t frame_addresses[TASK_MOST_FRAMES];
    struct process *process;
    struct cpython_objects objects;
    uint64_t interpreter; // the main one

    // Of the last refresh: its time on CLOCK_MONOTONIC, and how far the process had written its ring.
    int64_t refreshed_ns;
    uint64_t ring_head;

    struct known_codes *codes;
    size_t page_size;
    struct remote_memory remote;
    struct cpython_frame frames[TASK_MOST_FRAMES];
};

// One serves all processes in turn.
struct task_look *task_look_new(void);
// Accepts NULL.
void task_look_free(struct task_look *look);

// Fails if the process has no interpreter at present. `runtime` and `codes` are the process's, and are
// borrowed until the next call.
bool task_look_begin(struct task_look *look, struct process *process, const struct cpython_runtime *runtime,
                     struct known_codes *codes);
// Refreshes, and copies only small pieces for the rest of the look, or until there is no room for more. Those
// in `likely` are fetched at once. That suits a few tasks, which lie scattered among the program's other
// objects: each cache line that is copied is one that the program must take back from the recorder's CPU
// before it can write to it.
void task_look_use_small_pages(struct task_look *look, const page_vec *likely);
// Forgets what has been copied, so that the next reads see the present.
void task_look_refresh(struct task_look *look);
// The same, but only if there is little room for more copies.
void task_look_make_room(struct task_look *look);

// Appends the members of a Python set, each plus `tag`.
void task_look_list_set(struct task_look *look, uint64_t set, uint64_t tag, address_vec *out);
// Sets `out` to the interpreter's thread states.
void task_look_list_threads(struct task_look *look, address_vec *out);
// The function that the frame at this address runs. Its texts are "" if that cannot be read.
struct python_name task_look_name_frame(struct task_look *look, uint64_t frame);
// A hash of the floats among a frame's first `count` local variables; 0 if there are none.
uint64_t task_look_hash_floats(struct task_look *look, uint64_t frame, size_t count);

// Whether the function has this name, with or without a class, and is in a file whose path ends so.
bool python_name_is(struct python_name function, const char *name, const char *end_of_path);

void known_codes_fini(struct known_codes *codes);
