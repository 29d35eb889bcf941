#include "record/stacks/interleave.h"

struct merge {
    const struct interleave_input *input;
    id_vec *out;
    size_t next;    // the first Python step that is not yet placed
    location_id gc; // until it is placed
};

static location_id take_gc(struct merge *merge)
{
    location_id location = merge->gc;
    merge->gc = 0;
    return location;
}

static bool has_python_frame(const struct interleave_input *input)
{
    for (size_t step = 0; step < input->python_count; step++)
        if (input->python[step].location)
            return true;
    return false;
}

static void place_python_until(struct merge *merge, size_t end)
{
    for (; merge->next < end; merge->next++) {
        location_id location = merge->input->python[merge->next].location;
        if (location && merge->gc)
            vec_push(merge->out, take_gc(merge));
        if (location)
            vec_push(merge->out, location);
    }
}

// The index just past the Python frames that this native frame runs. A boundary that is not on the C stack,
// such as the base frame of 3.15, ends no group.
static size_t end_by_address(const struct merge *merge, const struct native_frame *frame)
{
    const struct interleave_input *input = merge->input;
    size_t end = merge->next, step = end;
    for (; step < input->python_count; step++) {
        uint64_t boundary = input->python[step].boundary;
        if (input->python[step].location || boundary < input->stack_start || boundary >= input->stack_end)
            continue;
        // `top` is the address at which the native frame's part of the C stack ends.
        if (boundary >= frame->top)
            return end;
        end = step + 1;
    }
    // A stack that was cut has lost its last boundary.
    return input->python_gap && frame->in_eval_loop && end == merge->next ? step : end;
}

// Returns 1 if the innermost eval loop is just starting or ending, and so has no Python frame; else 0.
static size_t idle_eval_frames(const struct interleave_input *input)
{
    size_t count = 0;
    vec_each (frame, &input->native->frames)
        count += frame->in_eval_loop;
    return input->native->whole && !input->python_gap && count == input->python_count + 1;
}

void interleave_stacks(const struct interleave_input *input, id_vec *out)
{
    struct merge merge = {.input = input, .out = out, .gc = input->in_gc};
    size_t idle = input->has_boundaries ? 0 : idle_eval_frames(input);
    out->count = 0;
    // [gc] goes with the garbage collector's native frame; failing that under the last Python frame, or the
    // leaf.
    location_id frames_gc = 0;
    vec_each (frame, &input->native->frames)
        if (frame->in_collector && merge.gc)
            frames_gc = take_gc(&merge);
    if (merge.gc && !has_python_frame(input))
        vec_push(out, take_gc(&merge));
    bool reached_the_cut = false;
    for (size_t i = 0; i < input->native->frames.count && !reached_the_cut; i++) {
        const struct native_frame *frame = &input->native->frames.at[i];
        if (frame->in_collector && frames_gc) {
            vec_push(out, frames_gc);
            frames_gc = 0;
        }
        vec_push(out, frame->location);
        if (input->has_boundaries && frame->top)
            place_python_until(&merge, end_by_address(&merge, frame));
        else if (!input->has_boundaries && frame->in_eval_loop && idle)
            idle--;
        else if (!input->has_boundaries && frame->in_eval_loop)
            place_python_until(&merge, MIN(merge.next + 1, input->python_count));
        reached_the_cut = input->python_gap && input->python_count && merge.next == input->python_count;
    }
    if (input->native_gap && !reached_the_cut)
        vec_push(out, input->native_gap);
    place_python_until(&merge, input->python_count);
    if (input->python_gap)
        vec_push(out, input->python_gap);
}
