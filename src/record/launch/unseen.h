// Warns of processes and threads that used CPU time without being profiled, when plait was not told of them.
// That happens if they are started with raw system calls, which bypass the libc wrappers of the agent,
// plait's preloaded library. The process_tracker has the list of the processes that are being profiled.
#pragma once
#include "record/core/process.h"

struct process_tracker;

// A child of a recorded process that has not connected to plait.
struct unseen_child {
    pid_t pid;
    int64_t cpu_ns; // with that of its own children
    char name[16];
};

typedef VEC(struct unseen_child) unseen_child_vec;

// All zeros at first.
struct unseen {
    unseen_child_vec running, ended;
    int64_t look_at_ns;
    uint64_t newest_pid; // on the machine, at the last look
};

// Now and then looks for such children, so that the warning can name them.
void unseen_look(struct process_tracker *tracker, int64_t now_ns);
// For a process that has connected after all.
void unseen_forget(struct unseen *unseen, pid_t pid);
// `rest_ns` is the CPU time that the program's processes are known to have used beyond the recorded ones'.
void unseen_warn_of_processes(const struct process_tracker *tracker, int64_t rest_ns);
void unseen_fini(struct unseen *unseen);

// For a process that is about to be finished.
void unseen_warn_of_threads(const struct process *process);
