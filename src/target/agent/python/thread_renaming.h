// Follows a Python thread's name after its start. Python tells nobody when a name changes, so the thread
// looks at its own now and then. SIGNAL-SAFE.
#pragma once
#include <stdint.h>

struct agent_thread;

struct renaming {
    int64_t thread_start_ns; // if this is not the thread's start time, the other fields are stale
    int64_t next_check_ns;
    uint64_t hash_of_name;
};

// For when the thread has just taken its Python stack. Sends the name if it has changed.
void thread_renaming_check(struct agent_thread *self, int64_t now_ns);
// For a thread that ends, and takes no more samples.
void thread_renaming_check_last(struct agent_thread *self);
