// A process that is sampled from outside, and its threads. Nothing is written to its memory.
#pragma once
#include "attach/feed.h"
#include "attach/halt.h"
#include "attach/objects.h"
#include "attach/remote_memory.h"
#include "cpython/threads.h"
#include "waits/task_state.h"

// The stacks of one thread at one moment, as the parts of a record.
struct capture {
    struct wire_wait wait;
    struct wire_sample sample;
    buffer stacks;
    bool holds_gil;
};

struct watched_thread {
    struct halt halt; // has its tid
    bool is_gone;
    int clock_fd;     // its schedstat file, or -1
    uint32_t slot;    // among the process's slots of waits
    uint64_t pthread; // 0 until it is known
    struct cpython_search search;
    page_vec likely_pages; // that its last Python stack needed
    int name_tries, deferrals, refusals;
    uint64_t sleeps; // when they were last counted

    struct task_clock first, last; // as it was first seen, and at the last look
    int64_t since_ns, looked_at_ns;
    int64_t still_since_ns; // it has not run since then
    bool is_asleep;         // and there is nothing more to do until it runs
    bool waits_for_gil;
    int64_t running_ns; // the rounds that have found it running since its last sample
    struct wire_gil gil;
    int64_t sampled_ns, waited_ns; // how far its CPU clock and its time asleep have been accounted for

    bool has_wait; // one that is still open
    struct capture wait;
    int64_t wait_since_ns, wait_seen_ns; // its likely beginning, and the first look that found it
};

// What all watched processes share.
struct watch {
    const struct launch_setting *setting;
    bool is_glimpse;
    bool is_privileged;
    int64_t round_ns; // the time that the looks of this round stand for
    struct remote_memory remote;
    struct capture capture;
    struct cpython_frame frames[WIRE_PYTHON_LIMIT];
};

struct watched {
    struct watch *watch;
    pid_t pid, parent;
    pid_t reading_tid; // a thread that is alive
    int proc_fd;
    int memory_fd; // gives nothing once the process has exited or exec'd
    bool is_in_namespace;
    uint64_t stack_start; // of its first thread
    struct feed feed;

    struct remote_objects objects;
    uint64_t code_hash;
    int64_t objects_due_ns;
    int object_reads;
    uint32_t python_edition;
    bool has_python, has_announced_python;
    struct cpython_runtime runtime;

    VEC(struct watched_thread *) threads;
    id_vec free_slots;
    uint32_t slot_count;
    size_t next_thread; // where a round begins
    int gil_waiters;    // in the last round
    int64_t cpu_ns;
    bool has_run;                    // since its children were last listed
    int64_t reaped_ns, explained_ns; // its ended children's CPU time, and the part that needs no mention
};

// `is_late`: what it has done so far was before the recording. NULL if it is gone or may not be read.
struct watched *watched_new(struct watch *watch, pid_t pid, bool is_late);
// Looks at its threads. `after_asking` is called when one has been asked to stop. Fails once the process has
// exited or exec'd.
bool watched_look(struct watched *process, void (*after_asking)(void *context, struct watched_thread *thread),
                  void *context);
// NULL if it has no such thread.
struct watched_thread *watched_find_thread(const struct watched *process, pid_t tid);
// Reads the CPU time of its ended children again.
void watched_count_reaped(struct watched *process);
// Sends its last records. `lives_on`: the recording is ending, not the process.
void watched_finish(struct watched *process, bool lives_on);
void watched_free(struct watched *process);
