#include "analysis/engine/frames.h"

#include "common/base/alloc.h"
#include "common/base/numbers.h"
#include "common/base/text.h"
#include "native/symbols/built_in_modules.h"

void frame_expander_init(struct frame_expander *expander, struct result *result, bool no_inline)
{
    *expander = (struct frame_expander){.result = result, .no_inline = no_inline};
    expander->gc = result_marker(result, MARKER_GC);
    expander->unsampled = result_marker(result, MARKER_UNSAMPLED);
    expander->python_cut = result_marker(result, MARKER_PYTHON_CUT);
    expander->unwind_failed = result_marker(result, MARKER_UNWIND_FAILED);
    expander->native_cut = result_marker(result, MARKER_NATIVE_CUT);
    expander->exit = result_marker(result, MARKER_EXIT);
    expander->interpreter = result_marker(result, "[interpreter]");
    expander->native_thread = result_marker(result, "[native thread]");
    expander->library_code = result_marker(result, "[outside user code]");
    static const char *const wait_markers[WAIT_KIND_COUNT] = MARKERS_OF_WAITS;
    for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
        expander->waits[kind] = result_marker(result, wait_markers[kind]);
    static const char *const task_markers[TASK_WAIT_KIND_COUNT] = MARKERS_OF_TASK_WAITS;
    for (int kind = 0; kind < TASK_WAIT_KIND_COUNT; kind++)
        expander->task_waits[kind] = result_marker(result, task_markers[kind]);
}

size_t frames_before_wait(const struct frame_expander *expander, const frame_vec *frames)
{
    for (int kind = 0; kind < WAIT_KIND_COUNT && frames->count > 1; kind++)
        if (frames->at[frames->count - 1].function == expander->waits[kind])
            return frames->count - 1;
    for (int kind = 0; kind < TASK_WAIT_KIND_COUNT && frames->count > 1; kind++)
        if (frames->at[frames->count - 1].function == expander->task_waits[kind])
            return frames->count - 1;
    return frames->count;
}

void frames_drop_kind_of_time(const struct frame_expander *expander, frame_vec *frames)
{
    frames->count = frames_before_wait(expander, frames);
    const char *leaf = frame_function(expander->result, &frames->at[frames->count - 1])->name;
    bool names_kind_of_cpu = strcmp(leaf, MARKER_SPIN) == 0 || strcmp(leaf, MARKER_MPI_WAIT) == 0 ||
                             strcmp(leaf, MARKER_OVERHEAD) == 0;
    if (names_kind_of_cpu && frames->count > 1)
        frames->count--;
}

void frame_expander_fini(struct frame_expander *expander)
{
    interner_fini(&expander->placed);
    vec_fini(&expander->range_markers);
}

struct placed_stack {
    stack_id stack;
    range_path_id path;
};

stack_id frames_place_in_ranges(struct frame_expander *expander, stack_id stack, range_path_id path)
{
    struct result *result = expander->result;
    if (!path)
        return stack;
    bool added;
    uint32_t id =
        intern(&expander->placed, &(struct placed_stack){stack, path}, sizeof(struct placed_stack), &added);
    for (; added && path; path = result->paths.at[path].parent) {
        const struct result_range *range = &result->ranges.at[result->paths.at[path].range];
        function_id *marker = vec_slot(&expander->range_markers, result->paths.at[path].range);
        if (*marker)
            continue;
        SCOPED(drop_memory) char *name = alloc_printf("[%s]", range->name);
        *marker = (uint32_t)result->functions.count;
        vec_push(&result->functions, {.name = intern_text(&result->texts, name),
                                      .module = range->domain,
                                      .kind = FRAME_MARKER,
                                      .origin = ORIGIN_LIBRARY});
    }
    return (uint32_t)result->stacks.count - 1 + id;
}

static struct placed_stack unwrap(const struct frame_expander *expander, stack_id stack)
{
    uint32_t stored = (uint32_t)expander->result->stacks.count;
    if (stack < stored)
        return (struct placed_stack){stack, 0};
    return *(const struct placed_stack *)interned_at(&expander->placed, stack - stored + 1).bytes;
}

stack_id frames_stored_stack(const struct frame_expander *expander, stack_id stack)
{
    return unwrap(expander, stack).stack;
}

static void reverse(struct result_frame *first, struct result_frame *end)
{
    for (; end - first > 1; first++) {
        struct result_frame swapped = *first;
        end--;
        *first = *end;
        *end = swapped;
    }
}

// NULL at the root, and for a location that has not been named.
static const struct result_frame *outermost_frame(const struct result *result, stack_id stack)
{
    if (!stack)
        return NULL;
    const struct result_location *location = &result->locations.at[result->stacks.at[stack].location];
    return location->frame_count ? &result->frames.at[location->first_frame] : NULL;
}

// Whether the stack ends in a Python frame, with or without [gc] under it.
static bool ends_in_python(const struct frame_expander *expander, stack_id stack)
{
    const struct result *result = expander->result;
    const struct result_frame *frame = outermost_frame(result, stack);
    if (frame && frame->function == expander->gc) {
        stack = result->stacks.at[stack].parent;
        frame = outermost_frame(result, stack);
    }
    // A Python function that is machine code, as Nuitka's are, needs no eval frame.
    return frame && frame_function(result, frame)->kind == FRAME_PYTHON &&
           !result->locations.at[result->stacks.at[stack].location].is_in_library;
}

// An eval frame is a native frame of the interpreter's loop.
// It is stored on the leaf side of the Python frames that it runs, and is shown as their caller.
// The functions that are inlined into it work for the innermost Python frame, so they stay where they are.
static void expand_all(const struct frame_expander *expander, stack_id stack, frame_vec *out)
{
    const struct result *result = expander->result;
    const struct result_frame *eval_frame = NULL; // is held back until its Python frames have passed
    out->count = 0;
    for (; stack; stack = result->stacks.at[stack].parent) {
        const struct result_frame *frames = outermost_frame(result, stack);
        if (!frames)
            continue;
        size_t count =
            expander->no_inline ? 1 : result->locations.at[result->stacks.at[stack].location].frame_count;
        for (size_t depth = count - 1; depth > 0; depth--)
            vec_push(out, frames[depth]);

        bool is_under_python = ends_in_python(expander, result->stacks.at[stack].parent);
        if (is_under_python && frame_function(result, frames)->origin == ORIGIN_INTERPRETER)
            eval_frame = frames;
        else
            vec_push(out, frames[0]);
        if (eval_frame && !is_under_python) {
            vec_push(out, *eval_frame);
            eval_frame = NULL;
        }
    }
    if (out->count)
        reverse(out->at, out->at + out->count);
}

// Whether the function may be part of a thread's start-up. ORIGIN_AGENT is plait's own code in the program.
static bool starts_threads(const struct result_function *function)
{
    static const char *const modules[] = {"libc.so", "libc-2.", "libpthread", "python"};
    for (size_t i = 0; i < COUNT_OF(modules); i++)
        if (function->kind == FRAME_NATIVE && text_starts_with(function->module, modules[i]))
            return true;
    return function->origin == ORIGIN_AGENT;
}

// How many frames at the root do nothing but start the interpreter: the entry point, libc's, and the
// main of a python executable. Sets `*in_interpreter` if the stack reaches the interpreter at all.
static size_t count_start_frames(const struct result *result, const frame_vec *frames, bool *in_interpreter)
{
    bool only_start = true;
    for (size_t i = 0; i < frames->count; i++) {
        const struct result_function *function = frame_function(result, &frames->at[i]);
        bool is_entry_point = i == 0 && function->kind == FRAME_NATIVE;
        *in_interpreter = function->origin == ORIGIN_INTERPRETER || function->kind == FRAME_PYTHON;
        if (*in_interpreter && !is_entry_point)
            return only_start ? i : 0;
        only_start &= is_entry_point || starts_threads(function);
    }
    return 0;
}

static bool is_shown(const struct frame_expander *expander, const struct result_frame *frame,
                     enum frames_mode mode, bool after_user)
{
    const struct result_function *function = frame_function(expander->result, frame);
    if (frame->function == expander->unsampled || frame->function == expander->python_cut ||
        mode == FRAMES_ALL)
        return true;
    // Without this marker, the time of unknown callers would seem to be that of the frame which they share.
    if (function->kind == FRAME_MARKER && strcmp(function->name, MARKER_AMBIGUOUS) == 0)
        return true;
    bool is_gap = frame->function == expander->unwind_failed || frame->function == expander->native_cut;
    switch (mode) {
    case FRAMES_PYTHON:
        return function->kind == FRAME_PYTHON && function->origin != ORIGIN_AGENT;
    case FRAMES_USER:
        return function->origin == ORIGIN_USER;
    case FRAMES_USER_PLUS_ONE:
        return function->origin == ORIGIN_USER ||
               (after_user && function->origin == ORIGIN_LIBRARY && !is_gap);
    case FRAMES_NATIVE:
        return function->kind != FRAME_PYTHON && frame->function != expander->gc &&
               frame->function != expander->exit;
    default:
        return function->origin == ORIGIN_USER || function->origin == ORIGIN_LIBRARY;
    }
}

// Code that several functions of a built-in module share is named after them all. Such a frame says nothing
// new if its caller is a native function of the same module.
static bool is_named_by_caller(const struct result *result, const struct result_frame *frame,
                               const struct result_frame *caller)
{
    const struct result_function *function = frame_function(result, frame);
    return function->kind == FRAME_NATIVE && frame_function(result, caller)->kind == FRAME_NATIVE &&
           frame_function(result, caller)->module == function->module &&
           strstr(function->name, NAME_ALTERNATIVE);
}

static void put_ranges_at_root(const struct frame_expander *expander, range_path_id path, frame_vec *out)
{
    const struct result_path *paths = expander->result->paths.at;
    reverse(out->at, out->at + out->count);
    for (; path; path = paths[path].parent)
        vec_push(out, {.function = expander->range_markers.at[paths[path].range]});
    reverse(out->at, out->at + out->count);
}

static void expand_stored(const struct frame_expander *expander, stack_id stack, enum frames_mode mode,
                          frame_vec *out)
{
    expand_all(expander, stack, out);
    bool in_interpreter = false;
    size_t start = count_start_frames(expander->result, out, &in_interpreter);
    bool after_user = false; // the last frame that was kept is of the user's own code
    bool is_exiting = false;
    size_t kept = 0;
    for (size_t i = mode == FRAMES_NATIVE || mode == FRAMES_ALL ? 0 : start; i < out->count; i++) {
        is_exiting |= out->at[i].function == expander->exit;
        if (mode == FRAMES_MIXED && kept &&
            is_named_by_caller(expander->result, &out->at[i], &out->at[kept - 1]))
            continue;
        if (is_shown(expander, &out->at[i], mode, after_user)) {
            after_user = frame_function(expander->result, &out->at[i])->origin == ORIGIN_USER;
            out->at[kept++] = out->at[i];
        }
    }
    out->count = kept;
    if (kept)
        return;
    // A marker says why nothing is left.
    function_id marker = in_interpreter ? expander->interpreter : expander->native_thread;
    if (is_exiting)
        marker = expander->exit;
    else if (mode == FRAMES_USER || mode == FRAMES_USER_PLUS_ONE)
        marker = expander->library_code;
    vec_push(out, {.function = marker});
}

void shown_stacks_fini(struct shown_stacks *shown)
{
    interner_fini(&shown->frames);
    for (enum frames_mode mode = 0; mode < FRAMES_MODE_COUNT; mode++) {
        for (int no_inline = 0; no_inline <= 1; no_inline++) {
            struct shown_in_mode *cache = &shown->of[mode][no_inline];
            vec_fini(&cache->frames);
            vec_fini(&cache->alike);
            idmap_fini(&cache->first_alike);
        }
    }
}

// Caches the frames of a stack, and returns their id. It may overwrite `scratch`.
static uint32_t find_cached(const struct frame_expander *expander, stack_id stack, enum frames_mode mode,
                            frame_vec *scratch)
{
    uint32_t *id = vec_slot(&expander->shown->of[mode][expander->no_inline].frames, stack);
    if (!*id) {
        expand_stored(expander, stack, mode, scratch);
        *id = intern(&expander->shown->frames, scratch->at, scratch->count * sizeof *scratch->at, NULL);
    }
    return *id;
}

stack_id frames_alike(const struct frame_expander *expander, stack_id stack, enum frames_mode mode)
{
    if (!expander->shown || stack >= expander->result->stacks.count)
        return stack;
    struct shown_in_mode *shown = &expander->shown->of[mode][expander->no_inline];
    uint32_t *alike = vec_slot(&shown->alike, stack);
    if (!*alike) {
        SCOPED(drop_vec) frame_vec scratch = {0};
        uint64_t mixed_id = find_cached(expander, stack, FRAMES_MIXED, &scratch);
        uint64_t key = mixed_id << 32 | find_cached(expander, stack, mode, &scratch);
        *alike = idmap_get(&shown->first_alike, key);
        if (!*alike) {
            *alike = stack + 1; // because 0 means that it is not known yet
            idmap_put(&shown->first_alike, key, *alike);
        }
    }
    return *alike - 1;
}

void frames_expand(const struct frame_expander *expander, stack_id stack, enum frames_mode mode,
                   frame_vec *out)
{
    struct placed_stack placed = unwrap(expander, stack);
    if (expander->shown) {
        struct interned frames =
            interned_at(&expander->shown->frames, find_cached(expander, placed.stack, mode, out));
        out->count = frames.size / sizeof *out->at;
        vec_reserve(out, out->count);
        memcpy(out->at, frames.bytes, frames.size);
    } else {
        expand_stored(expander, placed.stack, mode, out);
    }
    if (placed.path)
        put_ranges_at_root(expander, placed.path, out);
}

struct frame_label frame_label(const struct result *result, const struct result_frame *frame, unsigned keys)
{
    const struct result_function *function = frame_function(result, frame);
    const char *none = result->files.at[0];
    struct frame_label label = {.function = function->name,
                                .module = function->module,
                                .file = result->files.at[function->file],
                                .kind = frame_kind_names[function->kind],
                                .package = keys & 1 << KEY_PACKAGE ? result_package(function) : NULL,
                                .line = function->line,
                                .origin = (int32_t)function->origin};
    keys &= FRAME_KEYS;
    if (keys & (1 << KEY_LINE | 1 << KEY_FILE) && frame->file)
        label.file = result->files.at[frame->file];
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
        .package = label.package,
    };
}
