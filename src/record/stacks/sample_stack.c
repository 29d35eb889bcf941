#include "record/stacks/sample_stack.h"

#include "record/jobs/job_source.h"
#include "record/pools/parallel.h"
#include "record/pools/pool_stack.h"
#include "record/ranges/range_source.h"
#include "record/stacks/exit_marker.h"
#include "record/stacks/greenlet_stack.h"
#include "record/stacks/nuitka_stack.h"
#include "record/stacks/stack_doubts.h"

static location_id marker_if(struct process *process, bool condition, const char *name)
{
    return condition ? catalog_marker(process->recording->catalog, name) : 0;
}

// Whether the thread is collecting garbage. The interpreter's flag is not enough: it stays set while a
// finalizer has released the GIL and other threads run. The native stack decides if it can. Otherwise the
// flag is believed, unless the thread is running bytecode.
static bool is_collecting(const struct wire_sample *sample, const struct native_stack *native)
{
    vec_each (frame, &native->frames)
        if (frame->in_collector)
            return true;
    bool settled = native->whole && native->knows_collector;
    return sample->flags & WIRE_IN_GC && !settled && native->frames.count &&
           !native->frames.at[0].in_eval_loop;
}

static void list_python_steps(struct process *process, const struct cpython_frame *frames, size_t count)
{
    struct stack_workspace *work = &process->work;
    bool has_compiled = false, omits_compiled = false, has_users_compiled = false;
    work->python.count = 0;
    for (const struct cpython_frame *frame = frames; frame < frames + count; frame++) {
        bool is_compiled = frame->kind == CPYTHON_FRAME && frame->instruction == CPYTHON_COMPILED;
        if (is_compiled && !has_compiled)
            omits_compiled = nuitka_stack_has_lines(&work->native);
        has_compiled |= is_compiled;
        if (is_compiled && omits_compiled)
            continue;
        if (is_compiled && !python_codes_name(process->recording, &process->codes, frame).is_library)
            has_users_compiled = true;
        if (frame->kind == CPYTHON_FRAME)
            vec_push(&work->python,
                     {.location = python_codes_locate(process->recording, &process->codes, frame)});
        else if (frame->kind == CPYTHON_BOUNDARY)
            vec_push(&work->python, {.boundary = frame->value});
    }
    if (has_compiled)
        vec_push(&work->python, {.boundary = nuitka_stack_boundary(&work->native)});
    if (has_users_compiled && nuitka_stack_lacks_debug_info(&work->native))
        catalog_warn(
            process->recording->catalog, "no_lines",
            "Code that Nuitka has compiled has its functions, but no lines. For those, build it with "
            "`--unstripped`, and keep NAME.py and NAME.build beside NAME.bin or NAME.dist.");
}

static void build_stack(struct process *process, const struct wire_sample *taken,
                        const struct cpython_frame *frames)
{
    struct stack_workspace *work = &process->work;
    if (process->threads.shares_our_pids)
        process->space.reading_tid = taken->tid;
    native_stack_unwind(&process->space, taken, (const unsigned char *)(frames + taken->python_count),
                        &work->native);
    size_t own_count = greenlet_stack_count_own(frames, taken->python_count);
    const struct cpython_frame *own = python_jit_correct(process, frames, own_count, taken->time_ns);
    list_python_steps(process, own, own_count);

    location_id python_gap =
        marker_if(process, taken->flags & (WIRE_PYTHON_CUT | WIRE_PYTHON_TORN), MARKER_PYTHON_CUT);
    bool has_parents = own_count < taken->python_count;
    struct interleave_input input = {
        .native = &work->native,
        .python = work->python.at,
        .python_count = work->python.count,
        .has_boundaries = !cpython_has_trait(process->codes.minor, CPYTHON_HAS_FRAME_OBJECTS),
        .stack_start = taken->stack_address,
        .stack_end =
            taken->flags & WIRE_UNWOUND ? taken->stack_end : taken->stack_address + taken->stack_size,
        .in_gc = marker_if(process, is_collecting(taken, &work->native), MARKER_GC),
        .native_gap = marker_if(process, !work->native.whole,
                                taken->flags & WIRE_STACK_CUT ? MARKER_NATIVE_CUT : MARKER_UNWIND_FAILED),
        .python_gap = has_parents ? 0 : python_gap,
    };
    if (greenlet_stack_is_switching(frames, own_count))
        greenlet_stack_make_switch(process, &input, &work->locations);
    else
        interleave_stacks(&input, &work->locations);
    exit_marker_insert(process->recording->catalog, &work->native, &work->locations);
    greenlet_stack_append_parents(process, frames + own_count, taken->python_count - own_count,
                                  &work->locations);
    if (has_parents && python_gap)
        vec_push(&work->locations, python_gap);
}

bool sample_stack_read(struct process *process, const void *payload, size_t size, bool is_sample,
                       const char *leaf, struct sample_stack *out)
{
    struct wire_sample *sample = &out->sample;
    struct stack_workspace *work = &process->work;
    if (size < sizeof *sample)
        return false;
    memcpy(sample, payload, sizeof *sample);
    if (sample->tid <= 0 || !recording_is_plausible(sample->time_ns) ||
        !recording_is_plausible(sample->accounted_ns) || !recording_is_plausible(sample->weight_ns) ||
        sizeof *sample + sample->python_count * sizeof(struct cpython_frame) + sample->stack_size > size)
        return false;
    out->frames = (const struct cpython_frame *)((const char *)payload + sizeof *sample);
    work->locations.count = work->native.frames.count = 0;
    work->native.whole = false;
    if (is_sample || sample->stack_size || sample->python_count)
        build_stack(process, sample, out->frames);
    if (is_sample)
        stack_doubts_check(process, sample);
    if (is_sample)
        leaf = sample->flags & WIRE_IN_DECLARED_WAIT ? MARKER_SPIN : pool_stack_leaf(&work->native);
    if (is_sample && sample->flags & (WIRE_IN_KERNEL | WIRE_NO_NATIVE))
        leaf = sample->flags & WIRE_IN_KERNEL ? MARKER_KERNEL : MARKER_NATIVE_CODE;
    if (leaf) {
        vec_push(&work->locations, 0);
        memmove(work->locations.at + 1, work->locations.at,
                (work->locations.count - 1) * sizeof *work->locations.at);
        work->locations.at[0] = catalog_marker(process->recording->catalog, leaf);
    }
    job_source_place_stack(process, sample->tid, out->frames, sample->python_count);
    out->id = store_intern_stack(process->recording->writer, work->locations.at, work->locations.count);
    process->last_seen_ns = MAX(process->last_seen_ns, sample->time_ns);

    int64_t time_ns = recording_time(process->recording, sample->time_ns);
    struct thread *thread = thread_set_find(&process->threads, sample->tid, time_ns);
    out->thread = thread->id;
    out->context = range_streams_context(ranges_of_process(process), sample, 0);
    parallel_see_stack(process, thread, out->id);
    return true;
}
