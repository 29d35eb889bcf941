// Turns a stored stack, which has every frame, into the frames that a mode of --frames shows.
//
// A marker is a frame that is no function, and has its name in brackets, such as [gc] or [unsampled].
#pragma once
#include "analysis/engine/query.h"
#include "store/events/task_wait/task_wait.h"
#include "store/read/result.h"

typedef VEC(struct result_frame) frame_vec;

// A cache of expanded stacks, for the viewer, which asks many times about one result. All zeros at first.
struct shown_stacks {
    struct interner frames; // each distinct list of frames
    struct shown_in_mode {
        id_vec frames;            // by stack: the id of its list above, or 0
        id_vec alike;             // by stack: the answer of frames_alike plus one, or 0
        struct idmap first_alike; // the same, by the ids of a stack's lists in FRAMES_MIXED and in this mode
    } of[FRAMES_MODE_COUNT][2];   // with inlined frames, and without
};

void shown_stacks_fini(struct shown_stacks *shown);

struct frame_expander {
    struct result *result;
    bool no_inline;
    struct shown_stacks *shown; // may be NULL
    // The markers that the modes treat specially. A "cut" marker stands for frames that were left out of a
    // stack that was too deep.
    function_id gc, unsampled, python_cut, unwind_failed, native_cut;
    function_id exit, interpreter, native_thread, library_code;
    function_id waits[WAIT_KIND_COUNT], task_waits[TASK_WAIT_KIND_COUNT];
    struct interner placed; // the stacks that frames_place_in_ranges has made
    id_vec range_markers;   // by range: the marker that stands for it
};

void frame_expander_init(struct frame_expander *expander, struct result *result, bool no_inline);

void frame_expander_fini(struct frame_expander *expander);

// For --range-frames: returns a stack that has at its root a marker for each range of `path`, which is a list
// of nested NVTX ranges. Its id is beyond those of the result, so only the functions here can read it.
stack_id frames_place_in_ranges(struct frame_expander *expander, stack_id stack, range_path_id path);
// Returns the stack without those markers. Any other stack stays as it is.
stack_id frames_stored_stack(const struct frame_expander *expander, stack_id stack);

// Sets `out` to at least one frame, from the root.
void frames_expand(const struct frame_expander *expander, stack_id stack, enum frames_mode mode,
                   frame_vec *out);

// Many stacks differ only in their addresses. With a cache this returns the first stack that has the same
// frames, both in FRAMES_MIXED and in that mode; without one, the stack itself.
stack_id frames_alike(const struct frame_expander *expander, stack_id stack, enum frames_mode mode);

static inline const struct result_function *frame_function(const struct result *result,
                                                           const struct result_frame *frame)
{
    return &result->functions.at[frame->function];
}

// How many frames there are without the marker that ends a wait's stack; at least one.
size_t frames_before_wait(const struct frame_expander *expander, const frame_vec *frames);
// Takes off the markers at the leaf that only say what kind of time it is, such as a wait or spinning.
void frames_drop_kind_of_time(const struct frame_expander *expander, frame_vec *frames);

// What a row says about a frame. Frames that the keys of --group-by cannot tell apart have equal labels, in
// which all that the keys do not cover is "" or 0. Has no padding, so that it can be hashed.
struct frame_label {
    const char *function, *module, *file, *kind;
    const char *package; // NULL unless it is among the keys
    int32_t line;
    int32_t origin; // whose code it is: the user's, a library's, CPython's or plait's (enum frame_origin)
};

// The first of its texts that is not empty.
static inline const char *frame_label_name(const struct frame_label *label)
{
    if (*label->function)
        return label->function;
    if (*label->module)
        return label->module;
    if (*label->file)
        return label->file;
    return label->package ? label->package : label->kind;
}

// `keys` is a set of enum key. If it has no key of a frame, the label is the function's.
struct frame_label frame_label(const struct result *result, const struct result_frame *frame, unsigned keys);
