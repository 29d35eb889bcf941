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
    uint64_t mask, trap, errno_address;
    int its_errno;
    uint64_t room, room_used; // in the process, for texts and a stack; 0 until it is mapped
    uint64_t stack_top;
    bool is_changed; // so that there is something to restore
    bool is_lost;    // the thread has ended, or a call went wrong
};

// `halt` is held. borrowed_end must follow even if this fails.
MUST_USE bool borrowed_begin(struct borrowed *thread, struct halt *halt, struct remote_objects *objects,
                             struct error *err);
// The address of a copy in the process.
uint64_t borrowed_put_text(struct borrowed *thread, const char *text);
// Fails if the thread ended or faulted, or if the call found the loader's lock taken for seconds.
MUST_USE bool borrowed_call(struct borrowed *thread, uint64_t function, const uint64_t arguments[6],
                            uint64_t *result, struct error *err);
// The same for a function of libc's.
MUST_USE bool borrowed_call_libc(struct borrowed *thread, const char *name, const uint64_t arguments[6],
                                 uint64_t *result, struct error *err);
// The thread is still held afterwards, unless it has ended.
void borrowed_end(struct borrowed *thread);
