// A process that is sampled from outside, and its threads. Nothing is written to its memory, and none of its
// threads is traced or sent a signal.
//
// The sampling process is the *watcher*. At random instants it takes a *look* at which threads are on a CPU,
// and about once in each sampling interval it makes a *round* to see what the others wait for. It sends
// records to the recorder, which writes the result.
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
    bool lacks_inner_frames; // its innermost Python frames changed while they were read, and are left out
};

struct watched_thread {
    pid_t tid;
    bool is_gone;
    bool is_new;          // no round has looked at it yet
    int64_t active_at_ns; // when it was last found to have run; 0 if it has not since the attach
    // Whether it is on a CPU, by the scheduler's counts.
    struct presence presence;
    uint32_t slot;    // where its open wait is published, in shared memory
    uint64_t pthread; // 0 until it is known
    // Where its Python thread state was last found.
    struct cpython_search search;
    // The address of greenlet's thread-local variable, or 0, and when to search for it again.
    uint64_t greenlets;
    int64_t greenlets_due_ns;
    page_vec likely_pages; // the pages of memory that its last Python stack was read from
    int name_tries;        // failures in a row to read its name
    int64_t name_due_ns;   // when its name is to be read again

    // For its CPU time.
    struct capture held; // its latest sample, until that has been sent
    bool has_held, awaits_native;
    // The perf event that gets its native stack.
    struct probe probe;
    int64_t collect_at_ns;
    int64_t until_due_ns; // the CPU time that looks must still find before the next sample
    int64_t due_ns;       // the weight of the sample that is held, or is still to be taken
    // Tries that found a half-linked frame (in a row), and tries for `plait dump` that lacked inner frames.
    int deferrals, dump_tries;

    // For its waits.
    struct task_clock first, last; // as it was first seen, and in the last round
    int64_t since_ns, looked_at_ns;
    int64_t still_since_ns; // it has not run since then
    bool is_asleep;         // its sleep has been dealt with, so it needs nothing until it runs
    bool waits_for_gil;
    struct wire_gil gil;
    int64_t waited_ns; // how much of its time asleep has been accounted for

    bool has_wait; // `wait` is still open
    struct capture wait;
    int64_t wait_since_ns, wait_seen_ns; // its likely beginning, and the first look that found it
    int64_t wait_deadline_ns;            // as task_state_deadline_ns gives it
};

// What all watched processes share.
struct watch {
    const struct launch_setting *setting;
    bool is_dump;
    // Whether perf events may sample user mode, the kernel too, or nothing.
    enum probe_reach reach;
    int reach_failure; // an errno
    int64_t look_spacing_ns;
    // When and on which CPU the watcher woke for this look.
    struct arrival arrival;
    int64_t round_ns; // the time that this round of looks at waits stands for
    // Threads that take a CPU for a moment, to hold the program's thread still.
    preemptor_vec preemptors;
    // What could not be sampled well, for warnings.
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
    // The ring buffer to the recorder.
    struct feed feed;

    struct remote_objects objects;
    uint64_t code_hash;
    int64_t objects_due_ns;
    int64_t title_due_ns,
        title_at_cpu_ns; // when its title is read next, and its CPU clock at the last reading
    int object_reads;
    uint32_t python_generation;
    bool has_python, has_announced_python, has_greenlets;
    struct cpython_runtime runtime;

    VEC(struct watched_thread *) threads;
    id_vec free_slots;
    uint32_t slot_count;
    size_t next_thread;        // where a round begins
    size_t next_sleeper;       // where a look begins among the sleepers (threads that have long been idle)
    size_t sleepers;           // how many the last look met
    size_t unchecked_sleepers; // at most so many have not been checked since the process last ran
    int gil_waiters;           // in the last round
    int64_t cpu_ns;
    bool has_run_in_round;
    bool has_run;           // it has run since its children were last listed
    uint64_t reaped_faults; // its ended children's page faults, which grow with each one that it reaps
    // The CPU time of its ended children, and the part that was sampled or was used before the recording.
    int64_t reaped_ns, explained_ns;
};

// With `was_running`, what the process has done so far was before the recording. NULL if it is gone or may
// not be read.
struct watched *watched_new(struct watch *watch, pid_t pid, bool was_running);
// Notices new threads and libraries. Fails once the process has exited or exec'd.
bool watched_refresh(struct watched *process);
// Before a sample: a young process may have loaded its interpreter since the last refresh.
void watched_seek_python(struct watched *process);
// Call this as soon as the watcher wakes, and then watched_look_at_cpus.
void watched_glance_at_cpus(struct watched *process);
// Samples the threads that are on a CPU.
void watched_look_at_cpus(struct watched *process);
// One round of looks at what its threads wait for.
void watched_look_at_waits(struct watched *process);
// Reads the CPU time of its ended children again. Returns whether it has reaped one since the last time.
bool watched_count_reaped(struct watched *process);
// Sends its last records. `lives_on`: the recording is ending, not the process.
void watched_finish(struct watched *process, bool lives_on);
void watched_free(struct watched *process);
