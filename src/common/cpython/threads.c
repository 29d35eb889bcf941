#include "common/cpython/threads.h"

#include "common/base/numbers.h"

enum { STATE_LIMIT = 320 };

// Fails if another thread has changed the list under us.
static bool read_state(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                       uint64_t interpreter, uint64_t state, unsigned char copy[STATE_LIMIT])
{
    const struct cpython_offsets *at = &runtime->offsets;
    size_t size = MAX(at->thread_serial, at->thread_pthread) + sizeof(uint64_t);
    return size <= STATE_LIMIT && memory->read(memory, CPYTHON_SHARED, state, copy, size) &&
           cpython_word_in(copy, at->thread_interpreter) == interpreter;
}

// Walks the first of this thread's states that has frames, among those newer than `*serial`, and raises
// `*serial`. Returns the last match, or 0. The list runs from the newest state. A serial is a state's `id`.
// Before 3.7 states have none, and all are looked at.
static uint64_t walk_first_match(struct cpython_walk *walk, uint64_t interpreter, uint64_t pthread,
                                 uint64_t *serial)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    unsigned char copy[STATE_LIMIT];
    uint64_t match = 0, known = *serial, newest = 0;
    uint64_t state = cpython_read_word(walk->memory, CPYTHON_SHARED, interpreter + at->interpreter_threads);
    for (int steps = 0; state && steps < CPYTHON_MOST_THREADS;
         steps++, state = cpython_word_in(copy, at->thread_next)) {
        if (!read_state(walk->runtime, walk->memory, interpreter, state, copy))
            return match;
        uint64_t state_serial = at->thread_serial ? cpython_word_in(copy, at->thread_serial) : 0;
        uint64_t state_pthread = cpython_word_in(copy, at->thread_pthread);
        if (at->thread_serial && state_serial <= known)
            break;
        // A state that no thread has taken yet may become ours: it stays to be looked at.
        newest = state_pthread ? MAX(newest, state_serial) : 0;
        if (state_pthread == pthread) {
            size_t before = walk->count;
            match = state;
            cpython_walk_frames(walk, state);
            if (walk->top_frame && walk->count > before)
                return match;
        }
    }
    *serial = MAX(known, newest);
    return match;
}

void cpython_walk_thread(struct cpython_walk *walk, struct cpython_search *search, uint64_t pthread)
{
    const struct cpython_offsets *at = &walk->runtime->offsets;
    struct cpython_memory *memory = walk->memory;
    cpython_clear_walk(walk);
    uint64_t interpreter = cpython_read_word(memory, CPYTHON_OWN, walk->runtime->interpreters);
    if (!interpreter)
        return;

    enum cpython_trust trust = interpreter == search->interpreter ? CPYTHON_OWN : CPYTHON_SHARED;
    if (cpython_read_word(memory, trust, interpreter + at->interpreter_next)) {
        // A thread may be inside several interpreters at once. The newest, listed first, is innermost.
        for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
            walk_first_match(walk, interpreter, pthread, &(uint64_t){0});
            interpreter = cpython_read_word(memory, CPYTHON_SHARED, interpreter + at->interpreter_next);
        }
        return;
    }

    if (search->interpreter != interpreter)
        *search = (struct cpython_search){.interpreter = interpreter};
    if (search->thread_state &&
        cpython_read_word(memory, CPYTHON_OWN, search->thread_state + at->thread_pthread) != pthread)
        search->thread_state = 0;
    if (search->thread_state)
        cpython_walk_frames(walk, search->thread_state);
    if (!walk->top_frame) {
        // A thread that never runs Python must not pay for the whole list in every sample. So the whole list
        // is searched again only after 0, 1, 3, 7 and so on misses.
        if ((search->misses & (search->misses + 1)) == 0)
            search->newest_serial = 0;
        cpython_clear_walk(walk);
        uint64_t match = walk_first_match(walk, interpreter, pthread, &search->newest_serial);
        if (match || !search->misses)
            search->thread_state = match;
    }
    search->misses = walk->top_frame ? 0 : search->misses + 1;
}

void cpython_list_threads(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                          void (*visit)(void *context, uint64_t pthread, struct cpython_search search),
                          void *context)
{
    const struct cpython_offsets *at = &runtime->offsets;
    uint64_t interpreter = cpython_read_word(memory, CPYTHON_SHARED, runtime->interpreters);
    if (!interpreter)
        return;
    uint64_t state = cpython_read_word(memory, CPYTHON_SHARED, interpreter + at->interpreter_threads);
    unsigned char copy[STATE_LIMIT];
    for (int steps = 0;
         state && steps < CPYTHON_MOST_THREADS && read_state(runtime, memory, interpreter, state, copy);
         steps++, state = cpython_word_in(copy, at->thread_next))
        visit(context, cpython_word_in(copy, at->thread_pthread),
              (struct cpython_search){.thread_state = state, .interpreter = interpreter});
}
