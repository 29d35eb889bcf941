// Keeps track of the threads of one process: when each starts and ends, and what it is called. It writes that
// to the result file, and tells the "sources" of events (CPU samples, waits and so on). The reports (struct
// wire_thread) come from the "agent", plait's library in the process.
#pragma once
#include "common/wire/records.h"
#include "record/core/recording.h"

struct thread {
    thread_id id; // in the result
    pid_t tid;    // 0 once it has ended
    char name[sizeof((struct wire_thread){0}.name)];
    stack_id last_stack; // 0 before its first sample
    // The id of the list of NVTX ranges that were open at its last sample.
    context_id last_context;
    char kernel_name[WIRE_KERNEL_NAME_ROOM];        // as last seen; empty before that
    char first_pythons_name[WIRE_KERNEL_NAME_ROOM]; // as much of it as the kernel would keep
    uint64_t hash_of_pythons_name;                  // of the last that Python gave it; or 0
    bool has_been_polled;                           // for its kernel name
    bool named_by_program;    // so the kernel's name applies only if the thread has chosen it
    bool named_by_annotation; // through NVTX or ITT
    uint32_t renamings;       // how often Python has changed its name
    uint64_t start_function;  // its address; 0 if that is not known
    int64_t start_ns;
    int64_t last_sampled_ns;
    int64_t gone_at_ns; // when it was found missing; or 0
    // What each source keeps about it.
    struct source_states states;
    pid_t creator;              // the tid of the thread that started it
    const struct library *pool; // the library of the thread pool that it belongs to; or NULL
};

struct thread_set {
    struct recording *recording;
    process_id process; // its id in the result
    pid_t pid;
    bool shares_our_pids;           // else it is in a pid namespace, where its tids mean nothing to us
    bool is_read_only, is_injected; // it is read from outside; plait attached to it while it ran
    int64_t start_ns;
    int64_t accounted_ns; // how much of the process's CPU clock events stand for; an exec does not reset that
                          // clock
    VEC(struct thread) threads;
    struct idmap by_tid; // the position in `threads`, from 1
    id_vec ended;        // indices into `threads` that can be used again
    thread_id first_id;  // of its first thread
    thread_id main_id;   // of Python's main thread; 0 without one
    size_t ever_started;
};

// Times count from the start of the result. A pointer to a thread is valid until the next thread is added.

// Adds the thread if it is new.
struct thread *thread_set_find(struct thread_set *set, pid_t tid, int64_t time_ns);
// NULL if there is none.
struct thread *thread_set_running(const struct thread_set *set, pid_t tid);
void thread_set_start(struct thread_set *set, const struct wire_thread *start);
void thread_set_end(struct thread_set *set, const struct wire_thread *end);
// Sets a name from NVTX or ITT, which overrides any other.
void thread_set_name(struct thread_set *set, pid_t tid, const char *name);
// Sets Python's name for a thread, which has changed or was not known at its start.
void thread_set_rename(struct thread_set *set, const struct wire_thread *named);
// Calls the thread "MainThread", as Python does.
void thread_set_name_main(struct thread_set *set, pid_t tid);
// Takes the kernel's name for the thread. If Python has named it, that must be one that the thread has set
// itself.
void thread_set_read_kernel_name(const struct thread_set *set, struct thread *thread);
// Lets the sources poll each thread. `with_names` also reads the kernel's names of those that have run
// lately.
void thread_set_refresh(struct thread_set *set, int proc_fd, int64_t time_ns, bool with_names);

// Ends every thread, and accounts for the process's CPU clock up to `cpu_ns`.
void thread_set_finish(struct thread_set *set, int64_t end_ns, int64_t cpu_ns);
