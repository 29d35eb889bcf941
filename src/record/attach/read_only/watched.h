// A process that is sampled from outside, and its threads. Nothing is written to its memory, and none of its
// threads is traced or sent a signal.
#pragma once
#include "common/cpython/threads.h"
#include "record/attach/objects.h"
#include "record/attach/read_only/feed.h"
#include "record/attach/read_only/look_clock.h"
#include "record/attach/read_only/preemptors.h"
#include "record/attach/read_only/probe.h"
#include "record/attach/read_only/shortfalls.h"
#include "record/attach/remote_memory.h"

// The stacks of one thread at one moment, as the parts of a record.
struct capture {
    struct wire_wait wait;
    struct wire_sample sample;
    buffer stacks;
    bool holds_gil;
    bool is_blurred; // its innermost Python frames changed while they were read, and are left out
};

struct watched_thread {
    pid_t tid;
    bool is_gone;
    bool is_new;          // no round has looked at it yet
    int64_t active_at_ns; // when it was last found to have run; 0 if it has not since the attach
    struct presence presence;
    uint32_t slot;    // among the process's slots of waits
    uint64_t pthread; // 0 until it is known
    struct cpython_search search;
    page_vec likely_pages; // that its last Python stack needed
    int name_tries;        // that have failed in a row
    int64_t name_due_ns;   // when it is to be read again

    // For its CPU time.
    struct capture held; // its latest sample, until that has been sent
    bool has_held, awaits_native;
    struct probe probe;
    int64_t collect_at_ns;
    int64_t until_due_ns; // how much its hits must yet add up to for a sample
    int64_t due_ns;       // the weight of the sample that is held, or is still to be taken
    int deferrals, dump_tries;

    // For its waits.
    struct task_clock first, last; // as it was first seen, and in the last round
    int64_t since_ns, looked_at_ns;
    int64_t still_since_ns; // it has not run since then
    bool is_asleep;         // and there is nothing more to do until it runs
    bool waits_for_gil;
    struct wire_gil gil;
    int64_t waited_ns; // how much of its time asleep has been accounted for

    bool has_wait; // one that is still open
    struct capture wait;
    int64_t wait_since_ns, wait_seen_ns; // its likely beginning, and the first look that found it
};

// What all watched processes share.
struct watch {
    const struct launch_setting *setting;
    bool is_dump;
    enum probe_reach reach;
    int reach_failure; // an errno
    int64_t look_spacing_ns;
    struct arrival arrival;
    int64_t round_ns; // the time that this round of looks at waits stands for
    preemptor_vec preemptors;
    struct shortfalls shortfalls;

    // Room to work in.
    struct remote_memory remote;
    struct capture capture;
    struct probe_sample native;
    struct cpython_frame frames[WIRE_PYTHON_LIMIT];
};

struct watched {
    struct watch *watch;
    pid_t pid, parent, group;
    pid_t reading_tid; // a thread that is alive
    int proc_fd;
    int memory_fd;                    // gives nothing once the process has exited or exec'd
    int64_t may_be_in_vfork_until_ns; // or 0
    bool is_in_namespace;
    uint64_t stack_start; // of its first thread
    struct feed feed;

    struct remote_objects objects;
    uint64_t code_hash;
    int64_t objects_due_ns;
    int object_reads;
    uint32_t python_generation;
    bool has_python, has_announced_python;
    struct cpython_runtime runtime;

    VEC(struct watched_thread *) threads;
    id_vec free_slots;
    uint32_t slot_count;
    size_t next_thread;        // where a round begins
    size_t next_sleeper;       // the same for a look
    size_t sleepers;           // in the last look
    size_t unchecked_sleepers; // at most so many have had no round's look since the process last ran
    int gil_waiters;           // in the last round
    int64_t cpu_ns;
    bool has_run_in_round;
    bool has_run;           // since its children were last listed
    uint64_t reaped_faults; // its ended children's page faults, which grow with each one that it reaps
    int64_t reaped_ns, explained_ns; // its ended children's CPU time, and the part that needs no mention
};

// `is_injected`: what it has done so far was before the recording. NULL if it is gone or may not be read.
struct watched *watched_new(struct watch *watch, pid_t pid, bool is_injected);
// Notices new threads and libraries. Fails once the process has exited or exec'd.
bool watched_refresh(struct watched *process);
// Before a sample: a young process may have loaded its interpreter since the last refresh.
void watched_seek_python(struct watched *process);
// Samples the threads that are on a CPU.
void watched_look_at_cpus(struct watched *process);
// One round of looks at what its threads wait for.
void watched_look_at_waits(struct watched *process);
// Reads the CPU time of its ended children again. Returns whether it has reaped one since the last time.
bool watched_count_reaped(struct watched *process);
// Sends its last records. `lives_on`: the recording is ending, not the process.
void watched_finish(struct watched *process, bool lives_on);
void watched_free(struct watched *process);
