#include "record/tasks/trio_runners.h"

#include "common/base/numbers.h"
#include "common/cpython/frame_addresses.h"
#include "common/cpython/frames.h"
#include "common/cpython/members.h"

enum {
    LOCALS_OF_RUN = 12, // of trio.run, up to `runner` and a few more
    MOST_FRAMES = 1024,
};

static uint64_t runner_in_frame(const struct cpython_objects *objects, uint64_t runner_type, uint64_t frame)
{
    for (size_t i = 0; i < LOCALS_OF_RUN; i++) {
        uint64_t object = cpython_local(objects, frame, i);
        if (object && cpython_type_of(objects, object) == runner_type)
            return object;
    }
    return 0;
}

// In a child that multiprocessing has forked, the frames beyond `_bootstrap` are its parent's.
uint64_t trio_runner_of_thread(const struct cpython_objects *objects, uint64_t runner_type,
                               uint64_t thread_state)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t frames[MOST_FRAMES];
    size_t count = cpython_list_frame_addresses(objects, thread_state, frames, COUNT_OF(frames));
    for (size_t i = 0; i < count; i++) {
        uint64_t code = cpython_field(objects, frames[i], at->frame_code) & ~(uint64_t)CPYTHON_TAG_BITS;
        uint64_t name = cpython_field(objects, code, at->code_name);
        if (cpython_text_is(objects, name, "_bootstrap") ||
            cpython_text_is(objects, name, "BaseProcess._bootstrap"))
            break;
        uint64_t runner =
            cpython_text_is(objects, name, "run") ? runner_in_frame(objects, runner_type, frames[i]) : 0;
        if (runner)
            return runner;
    }
    return 0;
}
