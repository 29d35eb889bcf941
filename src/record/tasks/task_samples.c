#include "record/tasks/task_samples.h"

#include "common/base/hash.h"
#include "record/tasks/task_ranges.h"

// A deadline from long before the recording is on some other clock, as in a test's event loop.
#define OLDEST_DEADLINE_NS (10 * SECOND)

static void add_locations(struct task_samples *samples, struct task_look *look, bool is_whole)
{
    struct process *process = look->process;
    struct catalog *catalog = process->recording->catalog;
    const struct cpython_walk *walk = &look->walk;
    if (!is_whole || !walk->count)
        vec_push(&samples->locations, catalog_marker(catalog, MARKER_UNKNOWN));
    size_t first = is_whole || !walk->count ? 0 : walk->count - 1;
    for (size_t i = first; i < walk->count; i++)
        vec_push(&samples->locations,
                 python_codes_locate(process->recording, &process->codes, &walk->frames[i]));
    if (walk->cut)
        vec_push(&samples->locations, catalog_marker(catalog, MARKER_PYTHON_CUT));
}

// --range-function names a coroutine's range after its frame, or where it uses sys.monitoring after the
// frame's object.
static void add_range_ids(struct task_samples *samples, struct task_look *look)
{
    const struct cpython_runtime *runtime = look->objects.runtime;
    if (!look->process->recording->options->range_functions.count)
        return;
    for (size_t i = look->walk.count; i-- > 0;) {
        uint64_t frame = look->frame_addresses[i];
        if (cpython_has_trait(runtime->minor, CPYTHON_HAS_MONITORING))
            frame = cpython_field(&look->objects, frame, runtime->offsets.frame_object);
        if (frame)
            vec_push(&samples->range_ids, wire_range_of_frame(frame));
    }
}

void task_samples_add(struct task_samples *samples, struct task_look *look, const struct seen_task *task,
                      uint64_t frames_hash, bool is_whole, double weight_ns)
{
    struct task_sample sample = {.task = *task,
                                 .time_ns = look->refreshed_ns,
                                 .weight_ns = weight_ns,
                                 .ring_head = look->ring_head,
                                 .frames_hash = hash_word(frames_hash, is_whole),
                                 .first_location = (uint32_t)samples->locations.count,
                                 .first_range_id = (uint32_t)samples->range_ids.count};
    if (task->activity != TASK_RUNS) {
        uint32_t position = idmap_get(&samples->by_frames, sample.frames_hash);
        if (position) {
            sample.first_location = samples->all.at[position - 1].first_location;
            sample.location_count = samples->all.at[position - 1].location_count;
        } else {
            add_locations(samples, look, is_whole);
            sample.location_count = (uint32_t)samples->locations.count - sample.first_location;
            idmap_put(&samples->by_frames, sample.frames_hash, (uint32_t)samples->all.count + 1);
        }
        add_range_ids(samples, look);
        sample.range_id_count = (uint32_t)samples->range_ids.count - sample.first_range_id;
    }
    vec_push(&samples->all, sample);
}

// A sleep that is over is ready, even if a busy loop has not noticed.
static enum task_wait_kind kind_of(const struct process *process, const struct task_sample *sample)
{
    int64_t due_ns = sample->task.due_ns;
    bool is_overdue =
        due_ns && due_ns <= sample->time_ns && due_ns > process->hello.time_ns - OLDEST_DEADLINE_NS;
    return sample->task.activity == TASK_IS_READY || is_overdue ? TASK_WAIT_LOOP : TASK_WAIT_AWAIT;
}

static stack_id make_stack(const struct task_samples *samples, struct process *process,
                           const struct task_sample *sample, const struct event_loop *loop)
{
    static const char *const markers[TASK_WAIT_KIND_COUNT] = MARKERS_OF_TASK_WAITS;
    struct recording *recording = process->recording;
    id_vec *stack = &process->work.locations;
    stack->count = 0;
    vec_push(stack, catalog_marker(recording->catalog, markers[sample->kind]));
    for (size_t i = 0; i < sample->location_count; i++)
        vec_push(stack, samples->locations.at[sample->first_location + i]);
    caller_append_to(&loop->caller, recording->catalog, MARKER_TASK, stack);
    return store_intern_stack(recording->writer, stack->at, stack->count);
}

void task_samples_place(struct task_samples *samples, struct process *process, struct task_sample *sample,
                        const struct event_loop *loop)
{
    if (sample->task.activity == TASK_RUNS)
        return;
    sample->kind = kind_of(process, sample);
    sample->tid = loop->tid;
    sample->thread = loop->thread;
    sample->loop_start_ns = loop->start_ns;
    sample->outside_ns = loop->outside_ns;
    uint64_t key = hash_word(hash_word(sample->frames_hash, loop->key), sample->kind);
    sample->stack = idmap_get(&samples->stacks, key);
    if (!sample->stack) {
        sample->stack = make_stack(samples, process, sample, loop);
        idmap_put(&samples->stacks, key, sample->stack);
    }
}

// Samples that differ only in their task make one event.
static void add_to_events(struct task_samples *samples, struct process *process,
                          const struct task_sample *sample)
{
    struct suspended_task suspended = {
        .tid = sample->tid,
        .python_context = sample->task.python_context,
        .range_ids = sample->range_id_count ? &samples->range_ids.at[sample->first_range_id] : NULL,
        .range_id_count = sample->range_id_count,
        .loop_start_ns = sample->loop_start_ns,
        .outside_ns = sample->outside_ns};
    context_id context = task_ranges_context(process, &suspended);
    uint64_t key = hash_word((uint64_t)sample->stack << 32 | context,
                             (uint64_t)sample->thread << 1 | sample->task.is_in_queue_or_event);
    uint32_t position = idmap_get(&samples->by_place, key);
    if (!position) {
        vec_push(&samples->events, {.event = {.time_ns = recording_time(process->recording, sample->time_ns),
                                              .thread = sample->thread,
                                              .stack = sample->stack,
                                              .context = context},
                                    .kind = sample->kind,
                                    .is_for_work = sample->task.is_in_queue_or_event});
        position = (uint32_t)samples->events.count;
        idmap_put(&samples->by_place, key, position);
    }
    samples->events.at[position - 1].event.value += (int64_t)sample->weight_ns;
    samples->events.at[position - 1].samples++;
}

void task_samples_catch_up(struct task_samples *samples, struct process *process, uint64_t ring_position)
{
    for (; samples->finished < samples->all.count; samples->finished++) {
        const struct task_sample *sample = &samples->all.at[samples->finished];
        if (sample->ring_head > ring_position)
            return;
        if (sample->thread)
            add_to_events(samples, process, sample);
    }
}

void task_samples_flush(struct task_samples *samples, struct process *process)
{
    task_samples_catch_up(samples, process, UINT64_MAX);
    vec_each (wait, &samples->events) {
        wait->event.value = recording_round(MIN(wait->event.value, INT64_C(1) << 54) + MICROSECOND / 2);
        gate_put_event(&process->recording->gate, EVENT_TASK_WAIT, &wait->event);
    }
    samples->all.count = samples->finished = samples->events.count = 0;
    samples->locations.count = samples->range_ids.count = 0;
    idmap_fini(&samples->by_frames);
    idmap_fini(&samples->stacks);
    idmap_fini(&samples->by_place);
}

void task_samples_fini(struct task_samples *samples)
{
    vec_fini(&samples->all);
    vec_fini(&samples->locations);
    vec_fini(&samples->range_ids);
    vec_fini(&samples->events);
    idmap_fini(&samples->by_frames);
    idmap_fini(&samples->stacks);
    idmap_fini(&samples->by_place);
}
