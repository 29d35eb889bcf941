// Holds the tasks that one look has read (see task_library.h), and turns them into events.
//
// A task's ranges are known only from the records in its process's ring. So each sample remembers how far the
// ring had been written, and waits until it has been read that far.
#pragma once
#include "record/tasks/event_loops.h"
#include "store/events/task_wait/task_wait.h"

struct task_sample {
    struct seen_task task;
    int64_t time_ns; // on CLOCK_MONOTONIC
    double weight_ns;
    uint64_t ring_head;
    // A hash of its frames, and the part of `locations` that has them, and of `range_ids` that has theirs.
    uint64_t frames_hash;
    uint32_t first_location, location_count, first_range_id, range_id_count;

    // Set by task_samples_place.
    enum task_wait_kind kind;
    pid_t tid;
    thread_id thread; // 0 if it does not count
    stack_id stack;
    int64_t loop_start_ns, outside_ns; // as its loop's
};

// All zeros at first. It serves all processes in turn.
struct task_samples {
    VEC(struct task_sample) all;
    size_t finished; // how many of them have their ranges
    id_vec locations;
    address_vec range_ids;
    struct idmap by_frames; // the position in `all`, from 1, of the first sample with that hash
    struct idmap stacks;    // by the loop, the frames and the kind
    VEC(struct task_wait_event) events;
    struct idmap by_place; // positions in `events`, from 1
};

// Adds the task that `look` has just read. `is_whole` is false if only its outermost frame can be trusted.
void task_samples_add(struct task_samples *samples, struct task_look *look, const struct seen_task *task,
                      uint64_t frames_hash, bool is_whole, double weight_ns);
// Gives a sample its thread and its stack.
void task_samples_place(struct task_samples *samples, struct process *process, struct task_sample *sample,
                        const struct event_loop *loop);
// Finds the ranges of the samples that were taken before the ring had been written beyond `ring_position`.
void task_samples_catch_up(struct task_samples *samples, struct process *process, uint64_t ring_position);
// Finishes all samples, passes their events on, and leaves none.
void task_samples_flush(struct task_samples *samples, struct process *process);
void task_samples_fini(struct task_samples *samples);
