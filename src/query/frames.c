#include "query/frames.h"

#include "base/text.h"

void frame_expander_init(struct frame_expander *expander, struct profile *profile, bool no_inline)
{
    *expander = (struct frame_expander){.profile = profile, .no_inline = no_inline};
    expander->gc = profile_marker(profile, MARKER_GC);
    expander->unsampled = profile_marker(profile, MARKER_UNSAMPLED);
    expander->python_cut = profile_marker(profile, MARKER_PYTHON_CUT);
    expander->unwind_failed = profile_marker(profile, MARKER_UNWIND_FAILED);
    expander->native_cut = profile_marker(profile, MARKER_NATIVE_CUT);
    expander->interpreter = profile_marker(profile, "[interpreter]");
    expander->native_thread = profile_marker(profile, "[native thread]");
    expander->library_code = profile_marker(profile, "[outside user code]");
}

static void expand_all(const struct frame_expander *expander, uint32_t stack, frame_vec *out)
{
    const struct profile *profile = expander->profile;
    out->count = 0;
    for (; stack; stack = profile->stacks.at[stack].parent) {
        const struct profile_location *location = &profile->locations.at[profile->stacks.at[stack].location];
        for (uint32_t i = expander->no_inline && location->frame_count ? 1 : location->frame_count; i-- > 0;)
            vec_push(out, profile->frames.at[location->first_frame + i]);
    }
    for (size_t i = 0; i < out->count / 2; i++) {
        struct profile_frame leafward = out->at[i];
        out->at[i] = out->at[out->count - 1 - i];
        out->at[out->count - 1 - i] = leafward;
    }
}

// How many frames at the root only start the interpreter: _start, start_thread and their like.
// Sets `*in_interpreter` if the stack reaches the interpreter at all.
static size_t count_start_frames(const struct profile *profile, const frame_vec *frames, bool *in_interpreter)
{
    size_t count = 0;
    bool only_start = true;
    vec_each (frame, frames) {
        const struct profile_function *function = frame_function(profile, frame);
        *in_interpreter = function->origin == ORIGIN_INTERPRETER || function->kind == FRAME_PYTHON;
        if (*in_interpreter)
            return only_start ? count : 0;
        // Before libc's frames stands the program's entry point, and after them perhaps its main.
        only_start &= function->kind == FRAME_NATIVE &&
                      (count == 0 || text_starts_with(function->module, "libc.so") ||
                       text_starts_with(function->module, "libc-2.") ||
                       text_starts_with(function->module, "libpthread") ||
                       text_starts_with(function->module, "python") || function->origin == ORIGIN_AGENT);
        count++;
    }
    return 0;
}

static bool is_shown(const struct frame_expander *expander, const struct profile_frame *frame,
                     enum frames_mode mode, bool after_user)
{
    const struct profile_function *function = frame_function(expander->profile, frame);
    if (frame->function == expander->unsampled || frame->function == expander->python_cut ||
        mode == FRAMES_ALL)
        return true;
    bool is_gap = frame->function == expander->unwind_failed || frame->function == expander->native_cut;
    switch (mode) {
    case FRAMES_PYTHON:
        return function->kind == FRAME_PYTHON;
    case FRAMES_USER:
        return function->origin == ORIGIN_USER;
    case FRAMES_USER_PLUS_ONE:
        return function->origin == ORIGIN_USER ||
               (after_user && function->origin == ORIGIN_LIBRARY && !is_gap);
    case FRAMES_NATIVE:
        return function->kind != FRAME_PYTHON && frame->function != expander->gc;
    default:
        return function->origin == ORIGIN_USER || function->origin == ORIGIN_LIBRARY;
    }
}

void frames_expand(const struct frame_expander *expander, uint32_t stack, enum frames_mode mode,
                   frame_vec *out)
{
    expand_all(expander, stack, out);
    bool in_interpreter = false, after_user = false;
    size_t start = count_start_frames(expander->profile, out, &in_interpreter), kept = 0;
    for (size_t i = mode == FRAMES_NATIVE || mode == FRAMES_ALL ? 0 : start; i < out->count; i++) {
        if (is_shown(expander, &out->at[i], mode, after_user)) {
            after_user = frame_function(expander->profile, &out->at[i])->origin == ORIGIN_USER;
            out->at[kept++] = out->at[i];
        }
    }
    out->count = kept;
    if (kept == 0) {
        bool users_only = mode == FRAMES_USER || mode == FRAMES_USER_PLUS_ONE;
        vec_push(out, {.function = users_only       ? expander->library_code
                                   : in_interpreter ? expander->interpreter
                                                    : expander->native_thread});
    }
}

struct frame_label frame_label(const struct profile *profile, const struct profile_frame *frame,
                               unsigned keys)
{
    const struct profile_function *function = frame_function(profile, frame);
    const char *none = profile->files.at[0];
    struct frame_label label = {function->name,
                                function->module,
                                profile->files.at[function->file],
                                frame_kind_names[function->kind],
                                function->line,
                                (int32_t)function->origin};
    keys &= FRAME_KEYS;
    if (keys & (1 << KEY_LINE | 1 << KEY_FILE) && frame->file)
        label.file = profile->files.at[frame->file];
    if (keys & 1 << KEY_LINE)
        label.line = frame->line;
    if (!keys || keys & (1 << KEY_FUNCTION | 1 << KEY_LINE))
        return label;

    // A marker belongs to no module and no file, and code without lines to no file: they go by the
    // name that they do have.
    const char *module = function->kind == FRAME_MARKER || !*label.module ? function->name : label.module;
    return (struct frame_label){
        .function = none,
        .module = keys & 1 << KEY_MODULE || (keys & 1 << KEY_FILE && !*label.file) ? module : none,
        .file = keys & 1 << KEY_FILE ? label.file : none,
        .kind = keys & 1 << KEY_KIND ? label.kind : none,
    };
}
