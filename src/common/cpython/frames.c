#include "common/cpython/frames.h"

enum { FRAME_LIMIT = 128 };

static uint64_t word_at(const struct cpython_walk *walk, uint64_t address)
{
    return cpython_read_word(walk->memory, CPYTHON_OWN, address);
}

static bool load_code(struct cpython_walk *walk, uint64_t frame, uint64_t address)
{
    if (walk->code_identity && walk->code.address == address)
        return true;
    bool is_code = cpython_read_code(walk->runtime, walk->memory, address, &walk->code);
    walk->code.frame = frame;
    walk->code_identity = is_code ? walk->identify(walk, &walk->code) : 0;
    return walk->code_identity != 0;
}

static void add_frame(struct cpython_walk *walk, uint64_t frame, int32_t instruction)
{
    walk->frames[walk->count++] = (struct cpython_frame){walk->code_identity, instruction, CPYTHON_FRAME};
    if (!walk->top_frame)
        walk->top_frame = frame;
    if (walk->inner_count < CPYTHON_INNER_FRAMES)
        walk->inner_frames[walk->inner_count++] = frame;
}

// Each step may add a frame and a boundary. Counting steps also ends a chain that loops.
static bool has_room(struct cpython_walk *walk, size_t steps)
{
    walk->cut = walk->count + 2 > walk->capacity || steps > 2 * walk->capacity;
    return !walk->cut;
}

static bool add_frame_object(struct cpython_walk *walk, uint64_t frame, unsigned char copy[FRAME_LIMIT])
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    if (!walk->memory->read(walk->memory, CPYTHON_OWN, frame, copy,
                            at->frame_instruction + sizeof(int32_t)) ||
        !load_code(walk, frame, cpython_word_in(copy, at->frame_code)))
        return false;
    uint32_t scale = cpython_has_trait(walk->runtime->minor, CPYTHON_COUNTS_INSTRUCTIONS) ? 2 : 1;
    add_frame(walk, frame, (int32_t)((uint32_t)cpython_int_in(copy, at->frame_instruction) * scale));
    return true;
}

// Up to 3.10 a frame is an object, and is complete before it is linked.
static bool walk_frame_objects(struct cpython_walk *walk, uint64_t frame)
{
    unsigned char copy[FRAME_LIMIT];
    for (size_t steps = 0; frame && has_room(walk, steps); steps++) {
        if (!add_frame_object(walk, frame, copy))
            return false;
        frame = cpython_word_in(copy, walk->runtime->offsets.frame_previous);
    }
    return true;
}

// The innermost frame of the thread's data stack, found from the start of its chunk.
static uint64_t last_frame_in_chunk(struct cpython_walk *walk, uint64_t thread_state)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    uint64_t chunk = word_at(walk, thread_state + at->thread_chunk);
    uint64_t top = word_at(walk, thread_state + at->thread_chunk_top);
    bool is_first_chunk = !word_at(walk, chunk + at->chunk_previous); // its first word is unused
    uint64_t frame = chunk + at->chunk_data + (is_first_chunk ? sizeof(uint64_t) : 0);
    for (size_t steps = 0;
         steps < walk->capacity && load_code(walk, frame, word_at(walk, frame + at->frame_code)); steps++) {
        uint64_t next = frame + at->frame_locals + walk->code.frame_slots * sizeof(uint64_t);
        if (next >= top)
            return next == top ? frame : 0;
        frame = next;
    }
    return 0;
}

// 3.11 pops a frame, and may unmap its chunk, while that frame is still the current one.
static uint64_t skip_popped_frame(struct cpython_walk *walk, uint64_t thread_state, uint64_t frame)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    uint64_t previous;
    if (!walk->memory->read(walk->memory, CPYTHON_OWN, frame + at->frame_previous, &previous,
                            sizeof previous))
        return last_frame_in_chunk(walk, thread_state);
    uint64_t chunk = word_at(walk, thread_state + at->thread_chunk);
    uint64_t top = word_at(walk, thread_state + at->thread_chunk_top);
    return frame >= top && frame < chunk + word_at(walk, chunk + at->chunk_size) ? previous : frame;
}

// Nuitka links frames of its own into the thread's list. Each lies inside its frame object, whose type is
// named "compiled_frame".
static bool is_compiled(const struct cpython_walk *walk, uint64_t frame, const unsigned char *copy)
{
    enum { LARGEST_OBJECT = 512 };
    const struct cpython_offsets *at = &walk->runtime->offsets;
    uint64_t object = cpython_word_in(copy, at->frame_object);
    if (frame - object > LARGEST_OBJECT)
        return false;
    uint64_t type_name = word_at(walk, word_at(walk, object + at->object_type) + at->type_name);
    char start[sizeof(uint32_t)];
    return walk->memory->read(walk->memory, CPYTHON_OWN, type_name, start, sizeof start) &&
           memcmp(start, "compiled_frame", sizeof start) == 0;
}

static bool add_interpreter_frame(struct cpython_walk *walk, uint64_t frame, const unsigned char *copy)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    if (!load_code(walk, frame, cpython_word_in(copy, at->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS))
        return false;
    if (is_compiled(walk, frame, copy)) {
        add_frame(walk, frame, CPYTHON_COMPILED);
        return true;
    }
    uint64_t bytecode = walk->code.address + at->code_bytecode;
    uint32_t index = at->frame_bytecode_copy ? (uint32_t)cpython_int_in(copy, at->frame_bytecode_copy) : 0;
    if (index) // the table of copies begins with its length
        bytecode = word_at(walk, walk->code.bytecode_copies + (index + UINT64_C(1)) * sizeof(uint64_t));
    int64_t instruction = (int64_t)(cpython_word_in(copy, at->frame_instruction) - bytecode);
    if (instruction < -2 || instruction > walk->code.bytecode_size)
        return false;
    // A frame before its first traceable instruction is still being set up. But in a version with a JIT it
    // may be running in the JIT's code, so there it is listed as CPYTHON_NOT_BEGUN.
    if (instruction >= walk->code.first_traceable || copy[at->frame_owner] == CPYTHON_OWNER_GENERATOR)
        add_frame(walk, frame, (int32_t)instruction);
    else if (at->interpreter_executors && walk->code.first_traceable < walk->code.bytecode_size)
        walk->frames[walk->count++] =
            (struct cpython_frame){walk->code_identity, (int32_t)instruction, CPYTHON_NOT_BEGUN};
    return true;
}

// From 3.11 one run of the eval loop serves a group of frames. The group ends at a frame marked as the entry
// (3.11), or at a shim, which is a dummy frame on the C stack. Up to 3.12 each run also has a _PyCFrame
// ("cframe"), which is published before it is filled in: a group counts only if it leads to the previous
// cframe's frame.
static bool walk_interpreter_frames(struct cpython_walk *walk, uint64_t thread_state, uint64_t frame)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    uint64_t cframe = 0;
    if (at->cframe_previous) {
        cframe = frame;
        frame = word_at(walk, cframe + at->cframe_frame);
    }
    if (frame && at->frame_is_entry) {
        frame = skip_popped_frame(walk, thread_state, frame);
        if (!frame)
            return false;
    }

    unsigned char copy[FRAME_LIMIT];
    bool group_ended = true;
    for (size_t steps = 0; frame && has_room(walk, steps); steps++) {
        if (frame % 8 || !walk->memory->read(walk->memory, CPYTHON_OWN, frame, copy, at->frame_locals))
            return false;
        if (copy[at->frame_owner] < CPYTHON_OWNER_SHIM && !add_interpreter_frame(walk, frame, copy))
            return false;
        uint64_t previous = cpython_word_in(copy, at->frame_previous);
        // A compiled frame belongs to no run of the eval loop, so the list may end with one.
        if (copy[at->frame_owner] < CPYTHON_OWNER_SHIM && is_compiled(walk, frame, copy)) {
            frame = previous;
            continue;
        }
        group_ended =
            at->frame_is_entry ? copy[at->frame_is_entry] != 0 : copy[at->frame_owner] >= CPYTHON_OWNER_SHIM;
        if (group_ended) {
            walk->frames[walk->count++] =
                (struct cpython_frame){cframe ? cframe : frame, 0, CPYTHON_BOUNDARY};
            if (cframe) {
                cframe = word_at(walk, cframe + at->cframe_previous);
                if (!cframe || word_at(walk, cframe + at->cframe_frame) != previous)
                    return false;
            }
        }
        frame = previous;
    }
    return group_ended || walk->cut;
}

static void read_thread_status(struct cpython_walk *walk, uint64_t thread_state)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    bool holds_gil;
    if (walk->runtime->gil_holder) {
        holds_gil = word_at(walk, walk->runtime->gil_holder) == thread_state;
    } else {
        uint32_t status = cpython_read_int(walk->memory, CPYTHON_OWN, thread_state + at->thread_status);
        holds_gil = status & at->thread_active_mask;
    }
    if (!holds_gil)
        return;
    // This is the address of the flag that is set while the garbage collector runs.
    uint64_t flag = walk->runtime->collecting;
    if (at->interpreter_gc) {
        uint64_t interpreter = word_at(walk, thread_state + at->thread_interpreter);
        flag = interpreter + at->interpreter_gc + at->gc_collecting;
    }
    walk->holds_gil = true;
    walk->collecting = flag && cpython_read_int(walk->memory, CPYTHON_OWN, flag) != 0;
}

void cpython_clear_walk(struct cpython_walk *walk)
{
    walk->count = walk->inner_count = walk->top_frame = walk->code_identity = walk->greenlet = 0;
    walk->cut = walk->torn = walk->holds_gil = walk->collecting = false;
}

void cpython_walk_frames(struct cpython_walk *walk, uint64_t thread_state)
{
    uint64_t top = word_at(walk, thread_state + walk->runtime->offsets.thread_frame);
    bool whole = cpython_has_trait(walk->runtime->minor, CPYTHON_HAS_FRAME_OBJECTS)
                     ? walk_frame_objects(walk, top)
                     : walk_interpreter_frames(walk, thread_state, top);
    walk->torn |= !whole;
    read_thread_status(walk, thread_state);
}

bool cpython_add_frame(struct cpython_walk *walk, uint64_t frame)
{
    unsigned char copy[FRAME_LIMIT];
    if (cpython_has_trait(walk->runtime->minor, CPYTHON_HAS_FRAME_OBJECTS))
        return add_frame_object(walk, frame, copy);
    return walk->memory->read(walk->memory, CPYTHON_OWN, frame, copy, walk->runtime->offsets.frame_locals) &&
           add_interpreter_frame(walk, frame, copy);
}

uint64_t cpython_first_local(const struct cpython_walk *walk, size_t depth)
{
    if (depth >= walk->inner_count)
        return 0;
    uint64_t locals = walk->inner_frames[depth] + walk->runtime->offsets.frame_locals;
    return word_at(walk, locals) & ~(uint64_t)CPYTHON_TAG_BITS;
}
