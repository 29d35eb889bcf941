#include "common/cpython/frame_addresses.h"

#include "common/cpython/frames.h"

// A shim frame only marks an entry into the eval loop, and runs no Python code.
static bool is_shim(const struct cpython_objects *objects, uint64_t frame)
{
    uint32_t offset = objects->runtime->offsets.frame_owner;
    uint8_t owner;
    return offset && cpython_copy(objects, frame + offset, &owner, 1) && owner >= CPYTHON_OWNER_SHIM;
}

size_t cpython_list_frame_addresses(const struct cpython_objects *objects, uint64_t thread_state,
                                    uint64_t *out, size_t capacity)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t frame = cpython_field(objects, thread_state, at->thread_frame);
    if (at->cframe_previous)
        frame = cpython_field(objects, frame, at->cframe_frame);
    size_t count = 0;
    for (size_t steps = 0; frame && count < capacity && steps < 2 * capacity; steps++) {
        if (!is_shim(objects, frame))
            out[count++] = frame;
        frame = cpython_field(objects, frame, at->frame_previous);
    }
    return frame ? 0 : count;
}
