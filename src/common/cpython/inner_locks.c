#include "common/cpython/inner_locks.h"

#include "common/cpython/dicts.h"
#include "common/cpython/frames.h"

// Up to Python 3.12 a join waits for a plain lock. Later it waits for an event in C, whose end makes no call.
static bool is_join_without_lock(const struct cpython_objects *objects, uint64_t frame)
{
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_PARKING_LOCKS))
        return false;
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t code = cpython_field(objects, frame, at->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
    return cpython_text_is(objects, cpython_field(objects, code, at->code_name), "Thread.join");
}

struct cpython_lock cpython_inner_lock(const struct cpython_objects *objects, uint64_t owner, uint64_t frame,
                                       struct cpython_known_types *known)
{
    struct cpython_lock lock = cpython_lock_of_condition(objects, owner, known);
    if (lock.kind || !owner || !is_join_without_lock(objects, frame))
        return lock;
    // Each Thread has an Event of its own, which has a Condition.
    uint64_t started = cpython_attribute(objects, owner, "_started");
    return cpython_lock_of_condition(objects, cpython_attribute(objects, started, "_cond"), known);
}
