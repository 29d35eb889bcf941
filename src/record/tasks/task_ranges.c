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

// A range from start_range belongs to its thread, so nothing tells which task has started it.
static bool is_started_inside_loop(const struct open_ranges *ranges, const struct enclosing_range *range,
                                   int64_t loop_start_ns)
{
    return range->position && !owner_is_task(range->owner) &&
           ranges->started.at[range->position - 1].range.start_ns > loop_start_ns;
}

context_id task_ranges_context(struct process *process, const struct suspended_task *task)
{
    struct range_streams *streams = ranges_of_process(process);
    const struct range_stream *reader = range_streams_find(streams, task->tid);
    if (!reader)
        return 0;
    const struct thread_ranges *thread = &reader->ranges;

    // These are the ranges that the thread would have if it went on with the task now.
    struct thread_ranges resumed = {.thread = thread->thread};
    keep_outer_pushes(thread, task->outside_ns, &resumed);
    for (size_t i = 0; i < task->range_id_count; i++) {
        uint32_t position = idmap_get(&streams->open.by_id, task->range_ids[i]);
        if (position)
            vec_push(&resumed.running, position);
    }
    SCOPED(drop_vec) enclosing_range_vec enclosing = {0};
    open_ranges_list_enclosing(&streams->open, &resumed, task->python_context, &enclosing);
    vec_fini(&resumed.slots);
    vec_fini(&resumed.running);

    context_id context = 0;
    vec_each (range, &enclosing)
        if (!is_started_inside_loop(&streams->open, range, task->loop_start_ns))
            context = label_table_context(&streams->log->labels, context, range->label, range->owner);
    return context;
}
