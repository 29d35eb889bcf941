// One program that has the agent in it, or is watched: its ring, and all that is known about it. An exec ends
// one and begins another with the same pid.
#pragma once
#include "record/core/threads.h"
#include "record/stacks/address_space.h"
#include "record/stacks/interleave.h"
#include "record/stacks/python_code.h"

// Kept from one sample to the next, to save allocating it.
struct stack_workspace {
    struct native_stack native;
    VEC(struct python_step) python;
    id_vec locations;
};

struct process {
    struct recording *recording;
    process_id id, replaces; // in the result
    pid_t pid;
    struct wire_hello hello;
    char *name, *command, *first_folder;
    char python[32]; // its version; empty without one

    struct access access; // to `ring` and `proc_fd`
    struct wire_shared *shared;
    struct ring ring;
    struct address_space space;
    struct python_codes codes;
    struct thread_set threads;
    struct source_states states;
    struct cpython_symbols python_symbols;
    struct stack_workspace work;

    int proc_fd; // /proc/PID, which cannot come to mean a later process with the same pid
    bool ended;
    bool told_to_idle;
    uint64_t context_changes; // counts the records that began or ended a pause or a range
    int64_t last_seen_ns, cpu_ns;
    bool has_said_last_word;    // its agent has reported before an exit or an exec
    int64_t cpu_while_alive_ns; // up to then, and so without the kernel's work of ending it
    int64_t refreshed_at_ns, refreshes;
    uint64_t lost_samples, lost_records; // as far as they have been counted
};

// NULL if the memory is not as the hello says. `predecessor` is the same process before an exec,
// already finished, or NULL.
struct process *process_new(struct recording *recording, pid_t pid, const struct wire_hello *hello,
                            int memory_fd, const struct process *predecessor);
// Writes its row again.
void process_put(const struct process *process);

// Reads its CPU clock and resident size, and sets `ended`.
void process_poll(struct process *process, int64_t now_ns);
// Settles its accounts, and turns its agent off. Its ring must have been drained.
void process_finish(struct process *process, bool lives_on);
void process_free(struct process *process);

// Accounts for CPU time of processes that never had the agent.
void process_put_others(struct recording *recording, int64_t end_ns, int64_t cpu_ns);
