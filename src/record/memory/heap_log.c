#include "record/memory/heap_log.h"

#include <unistd.h>

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "record/jobs/job_source.h"
#include "record/memory/memory_source.h"
#include "record/memory/rules.h"
#include "record/ranges/range_source.h"
#include "record/stacks/sample_stack.h"

_Static_assert((int)WIRE_EXACT == HEAP_EXACT, "the interval is stored as it is sent");

#define LARGEST_SIZE (UINT64_C(1) << 48)
enum { MOST_STACKS = 1 << 18 }; // as many as the agent remembers

static void put_row(void *context, enum event_kind kind, const struct heap_event *row)
{
    struct process *process = context;
    if (!worker_cohorts_take_row(&memory_of_process(process)->heap.worker_cohorts, kind, row))
        gate_put_event(&process->recording->gate, kind, &row->event);
}

void heap_log_init(struct process *process)
{
    struct recording *recording = process->recording;
    memory_of_process(process)->heap.live =
        (struct live_heap){.slice_sums = {.put = put_row, .context = process},
                           .interval = recording->options->memory_interval,
                           .page_size = (uint64_t)getpagesize()};
}

// Advances the clock of slice_sums.h, which sums allocations into rows of the result. The time is not
// rounded, since an NVTX range may begin or end only nanoseconds away.
static inline void advance(struct process *process, uint64_t ticks)
{
    slice_sums_advance(&memory_of_process(process)->heap.live.slice_sums,
                       tick_clock_time(&process->recording->clock, ticks));
}

static stack_id find_stack(const struct heap_log *log, uint64_t key)
{
    stack_id stack = idmap_get(&log->stacks, key);
    return stack ? stack : idmap_get(&log->old_stacks, key);
}

// The time, thread, stack and open ranges of the allocation that is being read. `stack` is 0 unless it came
// with the record.
static struct event find_origin(struct process *process, const struct wire_allocation *allocation,
                                stack_id stack)
{
    struct recording *recording = process->recording;
    struct slice_sums *slice_sums = &memory_of_process(process)->heap.live.slice_sums;
    struct event origin = {
        .time_ns = recording_round(slice_sums->now_ns),
        .thread = process->threads.first_id,
        .stack = stack ? stack : find_stack(&memory_of_process(process)->heap, allocation->stack_key)};
    if (!origin.stack) {
        location_id marker = catalog_marker(recording->catalog, MARKER_UNKNOWN);
        origin.stack = store_intern_stack(recording->writer, &marker, 1);
    }
    if (allocation->tid > 0) {
        origin.thread = thread_set_find(&process->threads, allocation->tid, origin.time_ns)->id;
        if (!stack)
            origin.stack = job_source_place_kept_stack(process, allocation->tid, allocation->stack_key,
                                                       (stack_id)origin.stack);
        struct wire_sample sample = {.time_ns = recording->start_ns + slice_sums->now_ns,
                                     .tid = allocation->tid,
                                     .place = allocation->place,
                                     .python_context = allocation->python_context};
        origin.context = range_streams_context(ranges_of_process(process), &sample, 0);
    }
    return origin;
}

static uint32_t begin_cohort(struct process *process, const struct wire_allocation *allocation, uint64_t key,
                             stack_id stack)
{
    struct heap_log *log = &memory_of_process(process)->heap;
    struct event origin = find_origin(process, allocation, stack);
    uint32_t cohort = slice_sums_begin_cohort(&log->live.slice_sums, key, origin);
    struct errand errand = parallel_note_errand(process, allocation->tid, (stack_id)origin.stack);
    worker_cohorts_add(&log->worker_cohorts, &log->live.slice_sums, cohort, errand, 0);
    return cohort;
}

// OpenBLAS maps a buffer of 32 MiB or more for each thread as it is loaded, and most programs never touch
// them.
static bool is_from_blas(const struct native_stack *stack)
{
    vec_each (frame, &stack->frames)
        if (!frame->library || frame->library->named.origin != ORIGIN_AGENT)
            return frame->library && frame->library->pool.kind == POOL_BLAS;
    return false;
}

static bool take_stack(struct process *process, const struct ring_record *record, uint64_t key, uint32_t *id)
{
    struct sample_stack stack;
    if (!sample_stack_read(process, (const char *)record->payload + sizeof(struct wire_allocation),
                           record->size - sizeof(struct wire_allocation), false, NULL, &stack))
        return false;
    if (key) {
        idmap_put(&memory_of_process(process)->heap.stacks, key, stack.id);
        job_source_keep_stack(process, key);
    }
    // The agent sent a raw copy of the stack. Give it the unwinding rules, so that it can unwind by itself.
    if (!(stack.sample.flags & WIRE_UNWOUND)) {
        rules_publish(wire_rules_of(&process->ring), &process->work.native, stack.sample.unloads);
        // The agent goes on copying stacks until it has the rules, so the next round must come soon.
        process->recording->was_busy |= memory_of_process(process)->heap.live.interval == HEAP_EXACT;
    }
    if (is_from_blas(&process->work.native))
        idmap_put(&memory_of_process(process)->heap.blas_stacks, stack.id, 1);
    *id = stack.id;
    return true;
}

// Returns whether the allocation counts as heap. If it only reserves address space, its stack is kept, in
// case that space comes to be used.
static bool admit(struct heap_log *log, struct wire_allocation *allocation, stack_id stack)
{
    if (allocation->source == WIRE_FROM_ALLOCATOR)
        return true;
    stack = stack ? stack : find_stack(log, allocation->stack_key);
    if (allocation->source == WIRE_FROM_MAPPING && idmap_get(&log->blas_stacks, stack))
        allocation->source = WIRE_FROM_RESERVATION;
    if (live_heap_admit(&log->live, allocation))
        return true;
    struct region *reservation = regions_at(&log->live.mappings, allocation->address);
    if (reservation)
        reservation->stack = stack;
    return false;
}

static void show_to_arenas(struct process *process, const struct wire_allocation *allocation, stack_id stack)
{
    struct arenas *arenas = &memory_of_process(process)->arenas;
    if (allocation->source == WIRE_FROM_ALLOCATOR) {
        if (arenas->regions.count)
            arenas_see_block(arenas, allocation->address);
        return;
    }
    if (!stack) // the workspace has the frames of some other record
        process->work.native.frames.count = 0;
    bool may_be_arena = allocation->source == WIRE_FROM_ARENA || allocation->source == WIRE_FROM_REMAPPING;
    arenas_see_mapping(process, allocation,
                       may_be_arena ? find_origin(process, allocation, stack) : (struct event){0});
}

static bool take_allocation(struct process *process, const struct ring_record *record)
{
    struct heap_log *log = &memory_of_process(process)->heap;
    struct wire_allocation allocation;
    stack_id stack = 0;
    if (!ring_record_copy(record, &allocation, sizeof allocation) || allocation.size > LARGEST_SIZE ||
        allocation.address > UINT64_MAX - 2 * LARGEST_SIZE ||
        (record->kind == WIRE_NEW_ALLOCATION && !take_stack(process, record, allocation.stack_key, &stack)))
        return false;
    advance(process, allocation.ticks);
    show_to_arenas(process, &allocation, stack);
    if (!admit(log, &allocation, stack))
        return true;
    // A cohort is the blocks that one stack allocates on one thread, within the same ranges and one short
    // slice of time. So its key must change whenever the open ranges do. A push or a pop moves `place`, the
    // thread's position in its buffer of range records, and any other change counts in `context_changes`.
    uint64_t stack_key = allocation.stack_key ? allocation.stack_key : stack;
    uint64_t ranges_key =
        (allocation.python_context << 16) + process->context_changes * UINT64_C(0xa0761d6478bd642f);
    uint64_t thread_key =
        (uint64_t)allocation.tid << 32 | (uint64_t)allocation.place.block << 16 | allocation.place.used;
    // It also changes with the code that the thread works for, as an executor's or a pool's worker.
    uint64_t caller_key = job_source_hash_of_submitter(process, allocation.tid);
    uint64_t key = hash_word(stack_key + ranges_key + caller_key, thread_key);
    key = hash_word(key, parallel_version(process, allocation.tid));
    uint32_t cohort = slice_sums_find(&log->live.slice_sums, key);
    live_heap_add(&log->live, &allocation, cohort ? cohort : begin_cohort(process, &allocation, key, stack));
    return true;
}

bool heap_log_take(struct process *process, const struct ring_record *record)
{
    if (!memory_of_process(process)->heap.live.interval)
        return false;
    if (record->kind != WIRE_FREE)
        return take_allocation(process, record);
    struct wire_free freed;
    if (!ring_record_copy(record, &freed, sizeof freed) || freed.size > LARGEST_SIZE)
        return false;
    // WIRE_MEASURED is no free. It reports how much of a large block was never touched.
    if (freed.free_kind != WIRE_MEASURED)
        advance(process, freed.ticks);
    live_heap_take_free(&memory_of_process(process)->heap.live, &freed);
    arenas_see_free(&memory_of_process(process)->arenas, &freed);
    return true;
}

void heap_log_renew_stacks(struct process *process)
{
    struct heap_log *log = &memory_of_process(process)->heap;
    idmap_fini(&log->old_stacks);
    log->old_stacks = log->stacks;
    log->stacks = (struct idmap){0};
    process->shared->stack_generation++;
}

void heap_log_settle(struct process *process, int64_t time_ns)
{
    struct heap_log *log = &memory_of_process(process)->heap;
    if (time_ns >= log->live.slice_sums.period_end_ns)
        slice_sums_end_slice(&log->live.slice_sums);
    if (log->stacks.count > MOST_STACKS)
        heap_log_renew_stacks(process);
    uint64_t lost = process->shared->lost_allocations;
    memory_of_recording(process->recording)->lost_allocations += lost - log->lost;
    log->lost = lost;
    if (process->shared->hides_malloc && process->name && !log->has_warned)
        catalog_warn(
            process->recording->catalog, "own_allocator",
            "%s has a malloc of its own linked in, so only its Python objects and its mappings are recorded.",
            process->name);
    log->has_warned |= process->name != NULL && process->shared->hides_malloc;
}

void heap_log_fini(struct heap_log *log)
{
    live_heap_fini(&log->live);
    worker_cohorts_fini(&log->worker_cohorts);
    idmap_fini(&log->stacks);
    idmap_fini(&log->old_stacks);
    idmap_fini(&log->blas_stacks);
}
