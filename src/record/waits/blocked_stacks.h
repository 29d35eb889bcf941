// Takes the stacks of a blocked thread by reading its process's memory. It starts from the thread's *slot*:
// the registers and the target of its wait, which the agent (plait's library in the process) publishes in
// shared memory.
#pragma once
#include "common/cpython/locks.h"
#include "common/cpython/threads.h"
#include "record/stacks/sample_stack.h"

// What the stacks of one moment share. All zeros at first, but for the process.
struct blocked_stacks {
    struct process *process;
    size_t taken;
    struct idmap by_pthread;
    VEC(struct cpython_search) searches;
    bool was_refused; // the last wait has no stack, because the process may not be read
};

// Sets `out` to the WIRE_WAIT record that the agent would send if the wait ended now, but for its
// times. It has no stacks if the process's memory cannot be read. `slot` is a copy.
void blocked_stacks_take(struct blocked_stacks *stacks, const struct wire_wait_slot *slot, buffer *out);
void blocked_stacks_fini(struct blocked_stacks *stacks);

// Says which kind of Python lock is at `address`. It looks for the lock's object among the pointers in the
// registers and on the stack of a wait for it.
enum cpython_lock_kind blocked_stacks_find_lock_kind(struct process *process, uint64_t address,
                                                     const struct sample_stack *stack);

// Completes the name and the identity of a descriptor or a path, and lists the descriptors of a poll.
void blocked_stacks_name_target(int proc_fd, pid_t pid, struct wire_wait *wait);
