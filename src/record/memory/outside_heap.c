#include "record/memory/outside_heap.h"

#include "record/memory/memory_source.h"
#include "record/stacks/sample_stack.h"
#include "record/waits/blocked_stacks.h"

enum { LEAST_GROWTH_BYTES = 8 << 20 };

// Reads the main thread's stack from outside, in the way that is used for a blocked thread. Returns 0 if it
// has no Python frames, or if they changed while they were read.
static stack_id take_main_stack(struct process *process)
{
    struct wire_wait_slot slot = {.tid = process->hello.pid, .pthread = process->shared->main_pthread};
    SCOPED(blocked_stacks_fini) struct blocked_stacks stacks = {.process = process};
    SCOPED(drop_vec) buffer record = {0};
    blocked_stacks_take(&stacks, &slot, &record);
    struct sample_stack stack;
    bool is_whole = sample_stack_read(process, record.at + sizeof(struct wire_wait),
                                      record.count - sizeof(struct wire_wait), false, NULL, &stack) &&
                    stack.sample.python_count && !(stack.sample.flags & WIRE_PYTHON_TORN);
    return is_whole ? stack.id : 0;
}

void outside_heap_poll(struct process *process, int64_t now_ns)
{
    struct heap_log *heap = &memory_of_process(process)->heap;
    // Such memory lies in address space that was mapped without counting as heap: `reserved_bytes`.
    if (!heap->live.reserved_bytes || !process->shared->main_pthread || !process->threads.first_id)
        return;
    struct resident_size size = memory_of_process(process)->resident.now;
    int64_t heap_in_use = heap->live.slice_sums.bytes - heap->live.slice_sums.untouched_bytes;
    int64_t outside_bytes = size.bytes - size.mapped_bytes - heap_in_use;
    int64_t growth_bytes = outside_bytes - MAX(heap->most_outside_bytes, OUTSIDE_HEAP_LEAST_BYTES / 2);
    if (growth_bytes < LEAST_GROWTH_BYTES)
        return;
    heap->most_outside_bytes = outside_bytes;
    struct event event = {.time_ns = recording_time(process->recording, now_ns),
                          .thread = process->threads.first_id,
                          .stack = take_main_stack(process),
                          .value = growth_bytes};
    store_put_events(process->recording->writer, EVENT_OUTSIDE_GROWTH, &event, 1);
}
