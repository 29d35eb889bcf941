#include "record/ranges/child_ranges.h"

void child_ranges_inherit(struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                          const enclosing_range_vec *of_parent)
{
    struct inheritance inheritance = {.thread = thread->thread};
    vec_each (range, of_parent) {
        // The thread's own ranges hold the child anyway, and a generator's holds only the generator.
        const struct started_range *started =
            open_ranges_find_instance(ranges, range->position, range->instance);
        if (started && started->task && (started->list || started->is_awaited))
            vec_push(&inheritance.ranges, {range->instance, range->position});
    }
    inheritances_put(&ranges->inheritances, child, inheritance);
}

static bool is_running(const struct thread_ranges *thread, uint32_t position)
{
    vec_each (running, &thread->running)
        if (*running == position)
            return true;
    return false;
}

void child_ranges_list(const struct open_ranges *ranges, const struct thread_ranges *thread, uint64_t child,
                       enclosing_range_vec *out)
{
    const inherited_range_vec *inherited = inheritances_find(&ranges->inheritances, child, thread->thread);
    for (size_t i = 0; inherited && i < inherited->count; i++) {
        struct inherited_range range = inherited->at[i];
        const struct started_range *started =
            open_ranges_find_instance(ranges, range.position, range.instance);
        // A task that starts eagerly takes its first step while its parent's coroutines are still running.
        if (!started || is_running(thread, range.position))
            continue;
        vec_push(out, {.order = range.instance, // it began before any range of the child's
                       .instance = range.instance,
                       .owner = range_owner(thread->thread, started->task),
                       .label = started->range.label.id,
                       .position = range.position});
    }
}

task_id child_ranges_parent_task(const struct open_ranges *ranges, const struct thread_ranges *thread,
                                 uint64_t child)
{
    const inherited_range_vec *inherited = inheritances_find(&ranges->inheritances, child, thread->thread);
    for (size_t i = inherited ? inherited->count : 0; i-- > 0;) {
        struct inherited_range range = inherited->at[i];
        const struct started_range *started =
            open_ranges_find_instance(ranges, range.position, range.instance);
        if (started)
            return started->task;
    }
    return 0;
}
