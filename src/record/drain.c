#include "record/drain.h"

#include "base/alloc.h"
#include "base/text.h"
#include "record/braid.h"

enum { BUSY_BLOCKS = 4, BUSY_RECORDS = 4096 };

// Kept from one sample to the next, to save allocating it.
struct workspace {
    struct native_stack native;
    VEC(struct python_step) python;
    id_vec locations;
};

static void workspace_fini(struct workspace *work)
{
    vec_fini(&work->native.frames);
    vec_fini(&work->python);
    vec_fini(&work->locations);
}

static bool take_header(const struct ring_record *record, void *out, size_t size)
{
    if (record->size >= size)
        memcpy(out, record->payload, size);
    return record->size >= size;
}

static uint32_t marker_if(struct process *process, bool condition, const char *name)
{
    return condition ? catalog_marker(process->recording->catalog, name) : 0;
}

// The interpreter's flag stays set while a finalizer has released the GIL, when other threads run.
// The native stack settles whose collection it is; without symbols, at least running bytecode is none.
static bool is_collecting(const struct wire_sample *sample, const struct native_stack *native)
{
    vec_each (frame, &native->frames)
        if (frame->in_collector)
            return true;
    bool settled = native->whole && native->knows_collector;
    return sample->flags & WIRE_IN_GC && !settled && native->frames.count &&
           !native->frames.at[0].in_eval_loop;
}

// A worker begins in the pool's library, under libc's frames and the agent's.
static enum pool_role pool_role_of(const struct process *process, const struct wire_sample *sample,
                                   const struct native_stack *native)
{
    enum { ROOT_FRAMES = 5 };
    for (size_t i = native->frames.count; i-- > 0;) {
        bool at_root = native->whole && native->frames.count - i <= ROOT_FRAMES;
        if (native->frames.at[i].in_thread_pool)
            return at_root && sample->tid != process->hello.pid ? POOL_WORKER
                   : native->whole || sample->python_count      ? POOL_CALLER
                                                                : POOL_NONE;
    }
    return POOL_NONE;
}

static bool take_sample(struct process *process, const struct ring_record *record, struct workspace *work)
{
    struct wire_sample sample;
    if (!take_header(record, &sample, sizeof sample) || sample.tid <= 0 ||
        sizeof sample + sample.python_count * sizeof(struct cpython_frame) + sample.stack_size > record->size)
        return false;
    struct recording *recording = process->recording;
    const struct cpython_frame *frames =
        (const struct cpython_frame *)((const char *)record->payload + sizeof sample);
    work->python.count = 0;
    for (const struct cpython_frame *frame = frames; frame < frames + sample.python_count; frame++)
        vec_push(&work->python,
                 {frame->kind == CPYTHON_FRAME ? python_codes_locate(recording, &process->codes, frame) : 0,
                  frame->value});
    if (process->threads.shares_our_pids)
        process->space.reading_tid = sample.tid;
    native_stack_unwind(&process->space, &sample, (const unsigned char *)(frames + sample.python_count),
                        &work->native);

    struct braid braid = {
        .native = &work->native,
        .python = work->python.at,
        .python_count = work->python.count,
        .has_boundaries = process->codes.minor >= 11,
        .stack_start = sample.stack_address,
        .stack_end = sample.stack_address + sample.stack_size,
        .in_gc = marker_if(process, is_collecting(&sample, &work->native), MARKER_GC),
        .native_gap = marker_if(process, !work->native.whole,
                                sample.flags & WIRE_STACK_CUT ? MARKER_NATIVE_CUT : MARKER_UNWIND_FAILED),
        .python_gap =
            marker_if(process, sample.flags & (WIRE_PYTHON_CUT | WIRE_PYTHON_TORN), MARKER_PYTHON_CUT),
    };
    braid_stacks(&braid, &work->locations);
    uint32_t stack = store_intern_stack(recording->writer, work->locations.at, work->locations.count);
    uint32_t context = lanes_context(&process->lanes, &sample, pool_role_of(process, &sample, &work->native));
    thread_set_add_sample(&process->threads, &sample, stack, context);
    process->last_seen_ns = MAX(process->last_seen_ns, sample.time_ns);
    return true;
}

static bool take_command(struct process *process, const struct ring_record *record)
{
    if (process->first_folder)
        return false;
    process->codes.first_folder = process->first_folder = alloc_copy(record->payload, record->size);
    const char *arguments = process->first_folder + MIN(strlen(process->first_folder) + 1, record->size);
    buffer command = {0};
    for (const char *word = arguments; word < process->first_folder + record->size;
         word += strlen(word) + 1) {
        buffer_add_text(&command, word == arguments ? "" : " ");
        buffer_add_shell_word(&command, word);
    }
    process->name = alloc_text(text_file_name(arguments));
    process->codes.runs_helper = strstr(buffer_text(&command), " -c 'from multiprocessing.") != NULL;
    process->command = command.at;
    process_put(process);
    return true;
}

static void take_python(struct process *process, const struct wire_python *python)
{
    uint32_t minor = python->version >> 16 & 0xff;
    const char *suffix = python->free_threaded ? "t" : "";
    if (!python->version)
        snprintf(process->python, sizeof process->python, "3.7 or older");
    else if (minor < 11)
        snprintf(process->python, sizeof process->python, "%u.%u", python->version >> 24, minor);
    else
        snprintf(process->python, sizeof process->python, "%u.%u.%u%s", python->version >> 24, minor,
                 python->version >> 8 & 0xff, suffix);
    process->codes.minor = minor;
    process->space.has_own_interpreter = !process->shared->python_edition;
    if (python->support != CPYTHON_SUPPORTED)
        catalog_warn(process->recording->catalog, "python_unsupported",
                     "Python %s is %s that plait does not know, so its stacks have native frames only.",
                     process->python,
                     python->support == CPYTHON_UNKNOWN_BUILD ? "built in a way" : "a version");
    process_put(process);
}

void drain_warn_left_alone(struct recording *recording, const char *path, enum launch_obstacle obstacle)
{
    catalog_warn(recording->catalog, "not_profiled",
                 "%s ran without being profiled, as did anything that it started: %s.", path,
                 launch_obstacle_text(obstacle));
}

static bool take_record(struct process *process, const struct ring_record *record, struct workspace *work)
{
    union {
        struct wire_thread thread;
        struct wire_python python;
        struct wire_process_cpu cpu;
        struct wire_left_alone left_alone;
        struct wire_idle idle;
        struct wire_pause pause;
    } copy;
    switch (record->kind) {
    case WIRE_SAMPLE:
        return take_sample(process, record, work);
    case WIRE_CODE:
        return python_codes_add(process->recording, &process->codes, record);
    case WIRE_COMMAND:
        return take_command(process, record);
    case WIRE_MAPPINGS:
    case WIRE_UNLOADED:
        address_space_set(&process->space, record->payload, record->size);
        return true;
    case WIRE_THREAD_START:
    case WIRE_THREAD_END:
        if (!take_header(record, &copy, sizeof copy.thread) || copy.thread.tid <= 0)
            return false;
        if (!copy.thread.still_running)
            lanes_end_thread(&process->lanes, copy.thread.tid,
                             recording_time(process->recording, copy.thread.time_ns));
        (record->kind == WIRE_THREAD_START ? thread_set_start : thread_set_end)(&process->threads,
                                                                                &copy.thread);
        break;
    case WIRE_PYTHON:
        if (!take_header(record, &copy, sizeof copy.python))
            return false;
        take_python(process, &copy.python);
        break;
    case WIRE_PROCESS_CPU:
        if (!take_header(record, &copy, sizeof copy.cpu))
            return false;
        process->cpu_ns = MAX(process->cpu_ns, copy.cpu.cpu_ns);
        process->last_seen_ns = MAX(process->last_seen_ns, copy.cpu.time_ns);
        return true;
    case WIRE_LEFT_ALONE:
        if (!take_header(record, &copy, sizeof copy.left_alone))
            return false;
        copy.left_alone.path[sizeof copy.left_alone.path - 1] = '\0';
        drain_warn_left_alone(process->recording, copy.left_alone.path, copy.left_alone.obstacle);
        return true;
    case WIRE_IDLE:
        if (!take_header(record, &copy, sizeof copy.idle) || copy.idle.tid <= 0)
            return false;
        thread_set_add_idle(&process->threads, &copy.idle);
        return true;
    case WIRE_PAUSE:
        if (!take_header(record, &copy, sizeof copy.pause))
            return false;
        gate_change(&process->recording->ranges.gate,
                    MIN(copy.pause.time_ns, clock_now_ns()) - process->recording->start_ns,
                    copy.pause.paused ? GATE_PAUSE : GATE_RESUME, 0);
        return true;
    default:
        return lanes_take(&process->lanes, record);
    }
    if (*process->python) // whichever of the two comes later: the interpreter, or its first thread
        thread_set_name_main(&process->threads, process->hello.pid);
    return true;
}

static void count_losses(struct process *process)
{
    uint64_t samples = process->shared->lost_samples, records = process->shared->lost_records;
    process->recording->lost_samples += samples - process->lost_samples;
    process->recording->lost_records += records - process->lost_records;
    process->lost_samples = samples;
    process->lost_records = records;
}

void drain_process(struct process *process, int64_t now_ns, bool last)
{
    struct ring *ring = &process->ring;
    SCOPED(workspace_fini) struct workspace work = {0};
    process->shared->heartbeat_ns = now_ns;
    lanes_begin_round(&process->lanes);
    // Stopping at the present head leaves time for the other processes, however fast this one writes.
    uint64_t head = process->shared->ring.head, end = MIN(head, ring->position + ring->capacity);
    address_space_begin_pass(&process->space, now_ns);
    size_t blocks = 0, records = 0;
    while (ring->position < end) {
        struct ring_record record;
        uint64_t next = ring->position;
        if (ring_peek(ring, &next, &record)) {
            process->recording->lost_records += !take_record(process, &record, &work);
            ring_release(ring, next);
            blocks += record.kind == WIRE_BLOCK;
            records++;
        } else if (last && ring_skip_abandoned(ring)) {
            process->recording->lost_samples++;
        } else {
            break;
        }
    }
    if (ring->position >= end)
        lanes_end_round(&process->lanes);
    process->recording->was_busy |= blocks > BUSY_BLOCKS || records > BUSY_RECORDS;
    ring_rewind(ring);
    count_losses(process);
}
