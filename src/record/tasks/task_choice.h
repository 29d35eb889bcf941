// Chooses which tasks a look reads, when it cannot afford all of them.
//
// The tasks take turns: if a look reads a share of them, each is read once in a *cycle* of that many looks,
// and stands for all that were not read. That is precise for a stack that many tasks have, but not for the
// main task among thousands. So a few tasks whose stacks were rare in the last cycle are *followed*: every
// look reads them.
#pragma once
#include "record/tasks/task_look.h"

struct stack_count {
    uint32_t count;
    uint64_t tasks[2]; // the first that had the stack
};

// All zeros at first.
struct task_choice {
    uint64_t start, width; // of the part of the circle of 64-bit numbers that this look covers
    double covered;        // how much of the cycle is over, with this look
    address_vec followed;
    struct idmap is_followed;
    struct idmap by_stack; // positions in `counts`, from 1, by a hash of the frames
    VEC(struct stack_count) counts;
};

// `share` is above 0 and at most 1. With 1 every task is chosen, and none is followed.
void task_choice_begin(struct task_choice *choice, double share);
// The index of the first chosen task from `index` on, in a list of `count`; or `count` if there is none.
size_t task_choice_next(const struct task_choice *choice, size_t index, size_t count);

static inline bool task_choice_follows(const struct task_choice *choice, uint64_t task)
{
    return idmap_get(&choice->is_followed, task) != 0;
}

// Call this for each task that the look has read. `stack` is a hash of its frames.
void task_choice_note(struct task_choice *choice, uint64_t task, uint64_t stack);
void task_choice_fini(struct task_choice *choice);
