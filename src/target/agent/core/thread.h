// What the agent keeps for each thread, from its start to its exit: a timer on its CPU clock, a
// stack for the handler, and working memory. The memory is reused, and never unmapped.
#pragma once
#include <signal.h>

#include "target/agent/python/python.h"
#include "target/agent/python/thread_renaming.h"
#include "target/agent/ranges/range_stream.h"
#include "target/agent/sampling/call_clock.h"
#include "target/agent/sampling/sample_clock.h"
#include "target/agent/waits/wait_state.h"

struct agent_thread {
    struct agent_thread *next; // among all that were ever made
    uint32_t number;           // in the order of their making
    atomic_bool taken;         // by a thread, which may still be starting
    _Atomic pid_t tid;         // 0 unless its thread is running
    _Atomic int timer;         // the kernel's id; -1 without one
    uint64_t pthread;
    atomic_bool is_bound; // its thread has it as this_thread
    uint32_t generation;  // the agent's, at this thread's last sample

    // Memory that is certain to be the thread's stack; both 0 if that is not known.
    uint64_t stack_low, stack_high;
    uint64_t stack_end; // up to a page below where it overflows; or 0

    struct sample_clock sample_clock;
    struct call_clock call_clock;
    struct {
        int count;         // how many samples in a row were put off
        int64_t weight_ns; // and their weight
    } deferred;

    struct {
        bool blocked;          // the program believes that it has blocked SIGURG
        bool held;             // it is truly blocked, to keep a signal of the program's pending
        uint64_t blocked_with; // the other signals that it blocked in the same call
        pid_t vfork_child;     // one that has set a mask of its own
    } mask;

    struct {
        stack_t ours;
        stack_t theirs; // what the program believes, while ours is installed
    } alternate;

    // What pthread_create passes on.
    void *(*routine)(void *);
    void *argument;
    size_t stack_size;
    struct wire_thread start;
    struct renaming renaming;
    uint64_t thread_object; // the address of its threading.Thread, or 0

    struct range_stream ranges;
    struct wait_state waits;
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
void thread_adopt_caller(void);
void thread_restart_in_child(void);

void thread_start_timer(struct agent_thread *self);
void thread_stop_timer(struct agent_thread *self);

// For existing_threads.c.
void thread_start_timer_after(struct agent_thread *self, int64_t cpu_ns);
// Unused state for a new thread, or NULL if no memory can be mapped.
struct agent_thread *thread_claim(void);
struct agent_thread *thread_with_id(pid_t tid);
// Frees the state of threads that ended without the agent noticing.
void thread_forget_ended(void);
// Resets state that no thread is using.
void thread_clear(struct agent_thread *thread);
void thread_find_first_stack(struct agent_thread *thread);
// Sends the thread's `start` record.
void thread_announce(struct agent_thread *self, pid_t tid);
void thread_watch_exit(struct agent_thread *self);
void thread_stop_all_timers(void);
// Stops all timers for good. Afterwards no thread makes a system call of the agent's as it starts or ends.
void thread_detach_all(void);

// Sends the CPU time of every running thread.
void thread_report_all(void);
