// Turns a stored stack, which has every frame, into the frames that a mode shows.
#pragma once
#include "analysis/engine/query.h"
#include "store/read/result.h"

typedef VEC(struct result_frame) frame_vec;

// Stacks as they were shown before, for whoever asks many times about one profile. All zeros at first.
struct shown_stacks {
    struct interner frames;
    struct shown_in_mode {
        id_vec frames, alike;     // by stack
        struct idmap first_alike; // by the ids of its frames, mixed and in the mode
    } of[FRAMES_MODE_COUNT][2];   // with inlined frames, and without
};

void shown_stacks_fini(struct shown_stacks *shown);

struct frame_expander {
    struct result *result;
    bool no_inline;
    struct shown_stacks *shown; // may be NULL
    // Functions that stand for something else.
    function_id gc, unsampled, python_cut, unwind_failed, native_cut;
    function_id interpreter, native_thread, library_code;
    function_id waits[WAIT_KIND_COUNT];
    struct interner placed; // stacks with the ranges around them
    id_vec range_markers;
};

void frame_expander_init(struct frame_expander *expander, struct result *result, bool no_inline);

void frame_expander_fini(struct frame_expander *expander);

// A stack that has a frame for each range of `path` at its root. Only these functions know its id.
stack_id frames_place_in_ranges(struct frame_expander *expander, stack_id stack, range_path_id path);
// The reverse; any other stack stays as it is.
stack_id frames_stored_stack(const struct frame_expander *expander, stack_id stack);

// Sets `out` to at least one frame, from the root.
void frames_expand(const struct frame_expander *expander, stack_id stack, enum frames_mode mode,
                   frame_vec *out);

// A stack that has the same frames, both mixed and in that mode. Many differ only in their addresses.
stack_id frames_alike(const struct frame_expander *expander, stack_id stack, enum frames_mode mode);

static inline const struct result_function *frame_function(const struct result *result,
                                                           const struct result_frame *frame)
{
    return &result->functions.at[frame->function];
}

// How many there are without the marker that ends a wait's stack; at least one.
size_t frames_before_wait(const struct frame_expander *expander, const frame_vec *frames);
// Takes off the markers at the leaf that only say what kind of time it is, such as a wait or spinning.
void frames_drop_kind_of_time(const struct frame_expander *expander, frame_vec *frames);

// The same frames, as far as the keys of --group-by tell them apart. What they do not cover is ""
// or 0. Has no padding.
struct frame_label {
    const char *function, *module, *file, *kind;
    int32_t line;
    int32_t origin; // an enum frame_origin
};

// The most telling of its fields.
static inline const char *frame_label_name(const struct frame_label *label)
{
    return *label->function ? label->function
           : *label->module ? label->module
           : *label->file   ? label->file
                            : label->kind;
}

// `keys` is a set. If it has no key of a frame, the label is the function's.
struct frame_label frame_label(const struct result *result, const struct result_frame *frame, unsigned keys);
