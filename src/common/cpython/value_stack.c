#include "common/cpython/value_stack.h"

#include "common/base/numbers.h"
#include "common/cpython/frames.h"

enum { WORD = sizeof(uint64_t) };

static uint64_t code_of(const struct cpython_objects *objects, uint64_t frame)
{
    return cpython_field(objects, frame, objects->runtime->offsets.frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
}

// Returns the number of slots.
static uint64_t locate(const struct cpython_objects *objects, uint64_t frame, uint64_t *bottom)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t locals = frame + at->frame_locals;
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_FRAME_OBJECTS)) {
        uint64_t code = code_of(objects, frame);
        uint64_t local_count = cpython_read_int(objects->memory, CPYTHON_SHARED, code + at->code_local_count);
        *bottom = locals + local_count * WORD;
        return cpython_read_int(objects->memory, CPYTHON_SHARED, code + at->code_stack_size);
    }
    // Up to 3.9 the pointer to the bottom comes just before that to the top. A frame object begins with the
    // number of its locals and slots together.
    *bottom = cpython_field(objects, frame, at->frame_stack ? at->frame_stack : at->frame_stack_top - WORD);
    uint64_t end = locals + cpython_first_field(objects, frame) * WORD;
    return *bottom >= locals && *bottom < end ? (end - *bottom) / WORD : 0;
}

size_t cpython_copy_value_stack(const struct cpython_objects *objects, uint64_t frame, uint64_t *out,
                                size_t room)
{
    uint64_t bottom;
    uint64_t slot_count = locate(objects, frame, &bottom);
    size_t count = MIN(slot_count, room);
    if (!cpython_copy(objects, bottom, out, count * WORD))
        return 0;
    for (size_t i = 0; i < count; i++)
        out[i] &= ~(uint64_t)CPYTHON_TAG_BITS;
    return count;
}

bool cpython_is_in_for_iter(const struct cpython_objects *objects, uint64_t frame, int32_t instruction)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t code = code_of(objects, frame);
    uint64_t bytecode = at->code_bytecode ? code + at->code_bytecode
                                          : cpython_field(objects, code, at->code_bytes) + at->bytes_data;
    uint8_t opcode;
    return instruction >= 0 &&
           cpython_copy(objects, bytecode + (uint64_t)instruction, &opcode, sizeof opcode) &&
           opcode == at->for_iter_opcode;
}
