#include "common/cpython/own_frames.h"

#include "common/cpython/frames.h"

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

static uint64_t find_code(const struct cpython_offsets *at, uint64_t thread_state, size_t depth)
{
    uint64_t frame = word_at(thread_state + at->thread_frame);
    if (frame && at->cframe_previous)
        frame = word_at(frame + at->cframe_frame);
    for (size_t passed = 0; frame; frame = word_at(frame + at->frame_previous)) {
        uint64_t code = code_of(at, frame);
        if (code && passed == depth)
            return code;
        passed += code != 0;
    }
    return 0;
}

bool cpython_own_function(const struct cpython_runtime *runtime, uint64_t thread_state, size_t depth,
                          struct cpython_function *out)
{
    const struct cpython_offsets *at = &runtime->offsets;
    struct cpython_memory memory = {read_unchecked};
    uint64_t code = find_code(at, thread_state, depth);
    if (!code || word_at(code + at->object_type) != runtime->symbols.address[CPYTHON_CODE_TYPE])
        return false;
    return cpython_locate_text(at, &memory, CPYTHON_LIVE, word_at(code + at->code_name), &out->name) &&
           cpython_locate_text(at, &memory, CPYTHON_LIVE, word_at(code + at->code_file), &out->file);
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
