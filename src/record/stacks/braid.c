#include "record/stacks/braid.h"

struct weaving {
    const struct braid *braid;
    id_vec *out;
    size_t next; // the first Python step that is not yet placed
    uint32_t gc; // until it is placed
};

static uint32_t take_gc(struct weaving *weaving)
{
    uint32_t location = weaving->gc;
    weaving->gc = 0;
    return location;
}

static bool has_python_frame(const struct braid *braid)
{
    for (size_t step = 0; step < braid->python_count; step++)
        if (braid->python[step].location)
            return true;
    return false;
}

static void place_python_until(struct weaving *weaving, size_t end)
{
    for (; weaving->next < end; weaving->next++) {
        uint32_t location = weaving->braid->python[weaving->next].location;
        if (location && weaving->gc)
            vec_push(weaving->out, take_gc(weaving));
        if (location)
            vec_push(weaving->out, location);
    }
}

// How far the Python frames that this native frame runs reach. A boundary that is not on the
// stack, such as the base frame of 3.15, ends no group.
static size_t end_by_address(const struct weaving *weaving, const struct native_frame *frame)
{
    const struct braid *braid = weaving->braid;
    size_t end = weaving->next, step = end;
    for (; step < braid->python_count; step++) {
        uint64_t boundary = braid->python[step].boundary;
        if (braid->python[step].location || boundary < braid->stack_start || boundary >= braid->stack_end)
            continue;
        if (boundary >= frame->top)
            return end;
        end = step + 1;
    }
    // A stack that was cut has lost its last boundary.
    return braid->python_gap && frame->in_eval_loop && end == weaving->next ? step : end;
}

// An eval frame that is just starting or ending has no Python frame.
static size_t idle_eval_frames(const struct braid *braid)
{
    size_t count = 0;
    vec_each (frame, &braid->native->frames)
        count += frame->in_eval_loop;
    return braid->native->whole && !braid->python_gap && count == braid->python_count + 1;
}

void braid_stacks(const struct braid *braid, id_vec *out)
{
    struct weaving weaving = {.braid = braid, .out = out, .gc = braid->in_gc};
    size_t idle = braid->has_boundaries ? 0 : idle_eval_frames(braid);
    out->count = 0;
    // [gc] goes with the collector's frame; failing that under the last Python frame, or the leaf.
    uint32_t frames_gc = 0;
    vec_each (frame, &braid->native->frames)
        if (frame->in_collector && weaving.gc)
            frames_gc = take_gc(&weaving);
    if (weaving.gc && !has_python_frame(braid))
        vec_push(out, take_gc(&weaving));
    bool reached_the_cut = false;
    for (size_t i = 0; i < braid->native->frames.count && !reached_the_cut; i++) {
        const struct native_frame *frame = &braid->native->frames.at[i];
        if (frame->in_collector && frames_gc) {
            vec_push(out, frames_gc);
            frames_gc = 0;
        }
        vec_push(out, frame->location);
        if (braid->has_boundaries && frame->top)
            place_python_until(&weaving, end_by_address(&weaving, frame));
        else if (!braid->has_boundaries && frame->in_eval_loop && idle)
            idle--;
        else if (!braid->has_boundaries && frame->in_eval_loop)
            place_python_until(&weaving, MIN(weaving.next + 1, braid->python_count));
        reached_the_cut = braid->python_gap && braid->python_count && weaving.next == braid->python_count;
    }
    if (braid->native_gap && !reached_the_cut)
        vec_push(out, braid->native_gap);
    place_python_until(&weaving, braid->python_count);
    if (braid->python_gap)
        vec_push(out, braid->python_gap);
}
