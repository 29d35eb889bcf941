#include "common/cpython/own_frames.h"

#include "common/base/hash.h"
#include "common/cpython/frames.h"
#include "common/cpython/members.h"

static bool read_unchecked(struct cpython_memory *memory, enum cpython_trust trust, uint64_t address,
                           void *out, size_t size)
{
    (void)memory, (void)trust;
    memcpy(out, (const void *)address, size);
    return true;
}

static uint64_t word_at(uint64_t address)
{
    return cpython_word_in((const unsigned char *)address, 0);
}

// 0 for a shim, which marks an entry into the eval loop and has no code.
static uint64_t code_of(const struct cpython_offsets *at, uint64_t frame)
{
    bool is_shim = at->frame_owner && ((const unsigned char *)frame)[at->frame_owner] >= CPYTHON_OWNER_SHIM;
    return is_shim ? 0 : word_at(frame + at->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
}

static uint64_t find_frame(const struct cpython_offsets *at, uint64_t thread_state, size_t depth)
{
    uint64_t frame = word_at(thread_state + at->thread_frame);
    if (frame && at->cframe_previous)
        frame = word_at(frame + at->cframe_frame);
    for (size_t passed = 0; frame; frame = word_at(frame + at->frame_previous)) {
        uint64_t code = code_of(at, frame);
        if (code && passed == depth)
            return frame;
        passed += code != 0;
    }
    return 0;
}

// Accepts the frame 0. A frame may run something else than a code object, and then this gives 0.
static uint64_t find_code(const struct cpython_runtime *runtime, uint64_t frame)
{
    uint64_t code = frame ? code_of(&runtime->offsets, frame) : 0;
    bool is_code =
        code && word_at(code + runtime->offsets.object_type) == runtime->symbols.address[CPYTHON_CODE_TYPE];
    return is_code ? code : 0;
}

bool cpython_own_function(const struct cpython_runtime *runtime, uint64_t thread_state, size_t depth,
                          struct cpython_function *out)
{
    const struct cpython_offsets *at = &runtime->offsets;
    struct cpython_memory memory = {read_unchecked};
    uint64_t code = find_code(runtime, find_frame(at, thread_state, depth));
    if (!code)
        return false;
    return cpython_locate_text(at, &memory, CPYTHON_LIVE, word_at(code + at->code_name), &out->name) &&
           cpython_locate_text(at, &memory, CPYTHON_LIVE, word_at(code + at->code_file), &out->file);
}

// A later code object can have the same address. It would also need its names at the same addresses, and the
// same first line, to pass for this one.
uint64_t cpython_own_function_hash(const struct cpython_runtime *runtime, uint64_t thread_state)
{
    const struct cpython_offsets *at = &runtime->offsets;
    uint64_t code = find_code(runtime, find_frame(at, thread_state, 0));
    if (!code)
        return 0;
    uint32_t first_line = (uint32_t)cpython_int_in((const unsigned char *)code, at->code_first_line);
    uint64_t of_names = hash_word(word_at(code + at->code_name), word_at(code + at->code_file));
    return hash_word(of_names + first_line, code);
}

static size_t length_of_tuple(const struct cpython_offsets *at, uint64_t tuple)
{
    return word_at(tuple + at->object_size);
}

// `names` is a tuple with the names of the frame's variables from the index `first` on.
static uint64_t find_variable(const struct cpython_objects *objects, uint64_t frame, uint64_t names,
                              size_t first, const char *name)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    for (size_t i = 0; i < length_of_tuple(at, names); i++)
        if (cpython_text_is(objects, word_at(names + at->tuple_items + i * sizeof(uint64_t)), name))
            return cpython_local(objects, frame, first + i);
    return 0;
}

static bool has_type(const struct cpython_offsets *at, uint64_t object, const char *name)
{
    uint64_t type = word_at(object + at->object_type);
    return strcmp((const char *)word_at(type + at->type_name), name) == 0;
}

// A compiler such as Nuitka makes frames of a type of its own. Their code names the variables, but they may
// have no slots for them.
static bool is_compiled(const struct cpython_runtime *runtime, uint64_t frame)
{
    const struct cpython_offsets *at = &runtime->offsets;
    bool is_object = cpython_has_trait(runtime->minor, CPYTHON_HAS_FRAME_OBJECTS);
    uint64_t object = is_object ? frame : word_at(frame + at->frame_object);
    return object && !has_type(at, object, "frame");
}

uint64_t cpython_own_variable(const struct cpython_runtime *runtime, uint64_t thread_state, size_t depth,
                              const char *name)
{
    const struct cpython_offsets *at = &runtime->offsets;
    struct cpython_memory memory = {read_unchecked};
    struct cpython_objects objects = {runtime, &memory};
    uint64_t frame = find_frame(at, thread_state, depth);
    uint64_t code = find_code(runtime, frame);
    if (!code || is_compiled(runtime, frame))
        return 0;
    uint64_t names = word_at(code + at->code_variables);
    uint64_t object = find_variable(&objects, frame, names, 0, name);
    // These versions list the shared variables apart, in co_cellvars. That follows co_varnames and
    // co_freevars.
    if (!object && cpython_has_trait(runtime->minor, CPYTHON_HAS_FRAME_OBJECTS)) {
        uint64_t shared_names = word_at(code + at->code_variables + 2 * sizeof(uint64_t));
        object = find_variable(&objects, frame, shared_names, length_of_tuple(at, names), name);
    }
    return object && has_type(at, object, "cell") ? cpython_first_field(&objects, object) : object;
}

// `from_end` is 1 for the last character.
static uint32_t character_at(const struct cpython_contents *text, size_t from_end)
{
    uint64_t index = text->length - from_end;
    if (text->width == sizeof(uint8_t))
        return ((const uint8_t *)text->address)[index];
    if (text->width == sizeof(uint16_t))
        return ((const uint16_t *)text->address)[index];
    return ((const uint32_t *)text->address)[index];
}

static bool ends_with(const struct cpython_contents *text, const char *end, size_t length)
{
    if (text->length < length)
        return false;
    for (size_t from_end = 1; from_end <= length; from_end++)
        if (character_at(text, from_end) != (unsigned char)end[length - from_end])
            return false;
    return true;
}

bool cpython_function_is_in(const struct cpython_function *function, const char *path_end)
{
    return ends_with(&function->file, path_end, strlen(path_end));
}

bool cpython_function_is_named(const struct cpython_function *function, const char *name)
{
    size_t length = strlen(name);
    return ends_with(&function->name, name, length) &&
           (function->name.length == length || character_at(&function->name, length + 1) == '.');
}
