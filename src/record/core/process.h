// All that the recorder (the `plait record` process) knows about one profiled process: its ring buffer,
// threads, mappings and code. Either the agent (plait's preloaded library) fills the ring from inside, or a
// watcher process does from outside. An exec ends one such struct and begins another with the same pid.
#pragma once
#include "record/core/process_name.h"
#include "record/core/threads.h"
#include "record/stacks/address_space.h"
#include "record/stacks/interleave.h"
#include "record/stacks/python_code.h"

// The stack that is being unwound. It is kept from one sample to the next, to save allocating it.
struct stack_workspace {
    struct native_stack native;
    VEC(struct python_step) python;
    id_vec locations;
};

struct process {
    struct recording *recording;
    process_id id, replaces; // ids in the result file, of this process and of itself before exec
    pid_t pid;
    struct wire_hello hello; // its first message
    char *name, *command, *first_folder;
    struct process_naming naming;
    char python[32]; // its version; empty without one

    struct access access; // to `ring` and `proc_fd`
    struct wire_shared *shared;
    struct ring ring;
    struct address_space space;
    struct python_codes codes;
    struct thread_set threads;
    // What each source of events (CPU samples, waits, memory and so on) keeps about it.
    struct source_states states;
    struct cpython_symbols python_symbols;
    struct stack_workspace work;

    int proc_fd; // /proc/PID, which cannot come to mean a later process with the same pid
    bool ended;
    bool told_of_pause;       // its agent has been told to take no stacks, because of a long pause
    uint64_t context_changes; // counts the records that began or ended a pause or an NVTX range
    int64_t last_seen_ns, cpu_ns;
    bool has_final_report;               // its agent has sent the report that precedes an exit or an exec
    int64_t cpu_while_alive_ns;          // CPU time up to then, and so without the kernel's work of ending it
    int64_t refreshed_at_ns, refreshes;  // when its threads were last polled, and how often
    uint64_t lost_samples, lost_records; // the agent's counts, as far as they are in the recording's totals
};

static inline struct process *process_of_threads(struct thread_set *set)
{
    return (struct process *)((char *)set - offsetof(struct process, threads));
}

// NULL if the shared memory does not match `hello`. `predecessor` is the same process before an exec,
// already finished, or NULL.
struct process *process_new(struct recording *recording, pid_t pid, const struct wire_hello *hello,
                            int memory_fd, const struct process *predecessor);
// Writes its row of the result again, after a change.
void process_put(const struct process *process);

// Reads its CPU clock and resident size, and sets `ended`.
void process_poll(struct process *process, int64_t now_ns);
// Ends its threads, writes its final row and its warnings, and turns its agent off. Its ring must have been
// drained. `lives_on` means that only the recording of it ends.
void process_finish(struct process *process, bool lives_on);
void process_free(struct process *process);

// Adds a made-up process, "[other processes]", for the CPU time of those that never had the agent.
void process_put_others(struct recording *recording, int64_t end_ns, int64_t cpu_ns);
