// Stops one thread with ptrace so that the agent (plait's in-process library, which samples by signals) can
// be loaded on it, and lets it go on as if it had not been stopped.
//
// A thread is traced only while it is being stopped. Between two stops its signals take their usual way, and
// if the tracer dies the kernel lets it go.
#pragma once
#include "record/attach/inject/machine.h"

// All zeros at first, but for the tid.
struct halt {
    pid_t tid;
    enum {
        HALT_FREE,
        HALT_ASKED,
        HALT_HELD,
        HALT_ENTERING_REST, // it is about to finish a read or write that the stop cut short
        HALT_IN_REST,
        HALT_DROPPING_SAMPLE, // it is on its way to a pending signal of the agent's
        HALT_STOPPING_AGAIN,  // that signal did not come
    } stage;
    struct machine machine; // its registers, while it is held
    int signal;             // the signal that it was about to be given; or 0
    bool is_job_stop;       // its whole process is stopped
};

// Sets errno if it fails. The stop comes through waitpid, with __WALL.
bool halt_ask(struct halt *halt);
// Takes what waitpid said of the thread. Returns whether it is now held.
bool halt_notice(struct halt *halt, int status);
// A system call that the stop interrupted is made again, and one that it cut short is completed. That can
// take more calls of halt_notice, for as long as the call blocks.
void halt_release(struct halt *halt);
// Lets the thread go without restarting its call, so the program may see EINTR.
void halt_release_as_is(struct halt *halt);

// The signal to pass on when detaching from a thread that has stopped with this status.
int halt_signal_of(int status);
