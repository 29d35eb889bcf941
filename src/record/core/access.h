// Gives the recorder (the `plait record` process) access to a profiled process: it maps the memory that they
// share, which is a page of counters and flags (`shared`) and a ring buffer of records (`ring`), and opens
// its folder in /proc.
//
// Under `ulimit -v` or `ulimit -n` there may not be room to keep those for every process. The later processes
// then take turns: each keeps only its `shared` page mapped, and gets the rest back while it is being read
// ("visited").
#pragma once
#include <stdbool.h>
#include <stdint.h>

struct process;

// What all processes of a recording have in common; all zeros at first.
struct access_pool {
    uint64_t mapped_bytes;   // the total of the processes that keep their mapping
    struct process *visited; // the one whose turn it is; or NULL
};

struct access {
    bool maps_by_turns, opens_by_turns;
};

// Sets the process's `shared`, `ring` and `proc_fd`, and visits it. Fails if the shared memory does not match
// what the process announced in its first message, `hello`.
bool access_open(struct process *process, int memory_fd);
// Makes the process's `ring.data` and `proc_fd` valid, until another process is visited.
void access_visit(struct process *process);
void access_close(struct process *process);
