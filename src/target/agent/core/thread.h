// What the agent (plait's library in the profiled program) keeps for each thread, from its start to its exit:
// a timer on its CPU clock, a stack for the handler, and working memory. The memory is reused, and never
// unmapped.
#pragma once
#include <signal.h>

#include "target/agent/python/python.h"
#include "target/agent/python/thread_renaming.h"
#include "target/agent/ranges/range_stream.h"
#include "target/agent/sampling/call_clock.h"
#include "target/agent/sampling/sample_clock.h"
#include "target/agent/waits/wait_state.h"

struct agent_thread {
    struct agent_thread *next; // the list of all such states that were ever made
    uint32_t number;           // its index in the order in which the states were made
    atomic_bool taken;         // a thread owns this state, though it may still be starting
    _Atomic pid_t tid;         // 0 unless its thread is running
    _Atomic int timer;         // the kernel's id; -1 without one
    uint64_t pthread;
    atomic_bool has_set_this_thread; // its thread has it as this_thread
    uint32_t recording_number;       // the agent's recording_number at this thread's last sample

    // Memory that is certain to be the thread's stack; both 0 if that is not known.
    uint64_t stack_low, stack_high;
    uint64_t stack_end; // at most a page below the address at which the stack overflows; or 0

    struct sample_clock sample_clock; // decides which signals become samples
    struct call_clock call_clock;     // decides which wrapped calls are sampled without a signal
    struct {
        int count;         // how many samples in a row were put off, as the Python stack was half built
        int64_t weight_ns; // the CPU time that they stand for
    } deferred;

    struct {
        bool blocked;          // the program believes that it has blocked SIGURG, the sampling signal
        bool held;             // it is truly blocked, to keep a signal of the program's pending
        uint64_t blocked_with; // the other signals that it blocked in the same call
        pid_t vfork_child;     // a vfork child that has set a signal mask of its own
    } mask;

    struct {
        stack_t ours;   // the agent's alternate signal stack
        stack_t theirs; // what the program believes, while ours is installed
    } alternate;

    // What pthread_create passes on.
    void *(*routine)(void *);
    void *argument;
    size_t stack_size;
    struct wire_thread start;      // the record that announces the thread
    struct renaming renaming;      // for noticing a change of its Python name
    uint64_t python_thread_object; // the address of its threading.Thread, or 0

    struct range_stream ranges;  // the spans of time that it marks through NVTX or ITT
    struct wait_state waits;     // for timing its blocking calls
    struct heap_workspace *heap; // NULL until an allocation is recorded
    struct python_stack python;
};

// NULL on a thread that the agent did not see start.
extern __thread struct agent_thread *this_thread;

// Recording a stack uses about 1.5 KiB of the thread's own stack. On a coroutine's stack this is always
// false, since its end is not known.
static inline bool thread_is_short_of_stack(const struct agent_thread *self)
{
    enum { ROOM = 6 << 10 }; // with the error in stack_end
    return (uint64_t)__builtin_frame_address(0) - self->stack_end < ROOM;
}

bool thread_prepare(void);
// Starts to sample the calling thread, which the wrapper of pthread_create has not seen.
void thread_adopt_caller(void);
// The same at any time, unless the agent has met the thread before. A library can get libc's own
// pthread_create from dlsym, as jemalloc does. Returns this_thread. Not signal-safe, but it allocates
// nothing.
struct agent_thread *thread_adopt_if_unknown(void);
void thread_restart_in_child(void);

void thread_start_timer(struct agent_thread *self);
void thread_stop_timer(struct agent_thread *self);

// Starts the timer so that it first fires after the thread has used `cpu_ns` more.
void thread_start_timer_after(struct agent_thread *self, int64_t cpu_ns);
// Unused state for a new thread, or NULL if no memory can be mapped.
struct agent_thread *thread_claim(void);
struct agent_thread *thread_with_id(pid_t tid);
// Frees the state of threads that ended without the agent noticing.
void thread_forget_ended(void);
// Resets state that no thread is using.
void thread_clear(struct agent_thread *thread);
// Sets the stack bounds of the process's main thread.
void thread_find_first_stack(struct agent_thread *thread);
// Sends the thread's `start` record.
void thread_announce(struct agent_thread *self, pid_t tid);
void thread_watch_exit(struct agent_thread *self);
void thread_stop_all_timers(void);
// Stops all timers for good. Afterwards no thread makes a system call of the agent's as it starts or ends.
void thread_detach_all(void);

// Sends the CPU time of every running thread.
void thread_report_all(void);
