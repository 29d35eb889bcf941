#include "record/tasks/task_ranges.h"

#include "record/ranges/range_source.h"

// The stacks in `out` borrow the thread's own, and only their list must be freed.
static void keep_outer_pushes(const struct thread_ranges *thread, int64_t outside_ns,
                              struct thread_ranges *out)
{
    vec_each (stack, &thread->slots) {
        open_range_vec outer = {.at = stack->at};
        while (outer.count < stack->count && stack->at[outer.count].start_ns <= outside_ns)
            outer.count++;
        if (outer.count)
            vec_push(&out->slots, outer);
        out->pushed += outer.count;
    }
}

context_id task_ranges_context(struct process *process, const struct suspended_task *task)
{
    struct range_streams *streams = ranges_of_process(process);
    uint32_t place = idmap_get(&streams->by_tid, (uint32_t)task->tid);
    if (!place)
        return 0;
    const struct thread_ranges *thread = &streams->readers.at[place - 1].ranges;

    // These are the ranges that the thread would have if it went on with the task now.
    struct thread_ranges resumed = {.thread = thread->thread};
    keep_outer_pushes(thread, task->outside_ns, &resumed);
    for (size_t i = 0; i < task->range_id_count; i++) {
        uint32_t position = idmap_get(&streams->open.by_id, task->range_ids[i]);
        if (position)
            vec_push(&resumed.running, position);
    }
    context_id context = open_ranges_context(&streams->open, &resumed, task->python_context, 0);
    vec_fini(&resumed.slots);
    vec_fini(&resumed.running);
    return context;
}
