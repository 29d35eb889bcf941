// Calls functions on a thread of another process, and gives it back with all its registers, its signal mask,
// its errno and its system call as they were. The other threads run on.
//
// A function returns to a system call instruction, where ptrace catches it. A fault would do too, but the
// kernel resets the handler of a program that blocks or ignores that signal.
#pragma once
#include "common/base/cleanup.h"
#include "common/base/error.h"
#include "record/attach/inject/halt.h"
#include "record/attach/objects.h"

struct borrowed {
    struct halt *halt;
    struct remote_objects *objects;
    struct remote_object libc, loader; // without their paths
    struct machine_vectors vectors;
    // The thread's signal mask, the system call instruction that calls return to, and where its errno is.
    uint64_t mask, trap, errno_address;
    int its_errno;
    uint64_t room, room_used; // memory in the process, for strings and a stack; 0 until it is mapped
    uint64_t stack_top;
    bool is_changed; // the thread's state has been changed, and must be restored
    bool is_lost;    // the thread has ended, or a call went wrong
};

// The thread of `halt` must be stopped by ptrace (HALT_HELD). borrowed_end must follow even if this fails.
MUST_USE bool borrowed_begin(struct borrowed *thread, struct halt *halt, struct remote_objects *objects,
                             struct error *err);
// Copies the text into the process, and returns its address there.
uint64_t borrowed_put_text(struct borrowed *thread, const char *text);
// Fails if the thread ended or faulted, or if the call found the loader's lock taken for seconds.
MUST_USE bool borrowed_call(struct borrowed *thread, uint64_t function, const uint64_t arguments[6],
                            uint64_t *result, struct error *err);
// The same for a function of libc's.
MUST_USE bool borrowed_call_libc(struct borrowed *thread, const char *name, const uint64_t arguments[6],
                                 uint64_t *result, struct error *err);
// The thread is still stopped afterwards, unless it has ended.
void borrowed_end(struct borrowed *thread);
