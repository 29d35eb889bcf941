#include "common/cpython/awaits.h"

#include "common/base/numbers.h"
#include "common/cpython/objects.h"

enum { LONGEST_CHAIN = 1 << 16, MOST_WRAPPERS = 4, MOST_STEPS = 1 << 20, WORD = sizeof(uint64_t) };

// Coroutines and both kinds of generator are laid out alike.
struct generator {
    uint64_t frame; // 0 once it has finished
    uint8_t state;
};

static uint8_t byte_at(const struct cpython_objects *objects, uint64_t address)
{
    uint8_t byte;
    return cpython_copy(objects, address, &byte, 1) ? byte : 0;
}

static int64_t int_at(const struct cpython_objects *objects, uint64_t address)
{
    return (int32_t)cpython_read_int(objects->memory, CPYTHON_SHARED, address);
}

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names != NULL;
}

// The generator that an awaitable is, or stands for; else 0.
static uint64_t unwrap(const struct cpython_objects *objects, uint64_t object)
{
    static const char *const generators[] = {"coroutine", "generator", "async_generator", NULL};
    static const char *const wrappers[] = {"coroutine_wrapper",      "async_generator_asend",
                                           "async_generator_athrow", "anext_awaitable",
                                           "plait._annotate.Turns",  NULL};
    for (int steps = 0; steps < MOST_WRAPPERS; steps++) {
        char type[CPYTHON_TYPE_NAME_ROOM];
        cpython_builtin_type_name(objects, object, type);
        if (!is_among(type, wrappers))
            return is_among(type, generators) ? object : 0;
        object = cpython_first_field(objects, object);
    }
    return 0;
}

static struct generator read_generator(const struct cpython_objects *objects, uint64_t awaitable)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t object = unwrap(objects, awaitable);
    if (!object)
        return (struct generator){0};
    // A state that is numbered above "running" means that the generator has finished.
    if (!cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_FRAME_OBJECTS)) {
        uint8_t state = byte_at(objects, object + at->generator_state);
        bool has_finished = (int8_t)state > (int8_t)at->state_running;
        return (struct generator){has_finished ? 0 : object + at->generator_frame, state};
    }
    uint64_t frame = cpython_field(objects, object, at->generator_frame);
    uint64_t state_address = at->frame_state ? frame + at->frame_state : object + at->generator_state;
    return (struct generator){frame, byte_at(objects, state_address)};
}

// Whether the generator has stopped in an `await` or a `yield from`, as against a `yield` or its start.
static bool is_awaiting(const struct cpython_objects *objects, struct generator generator)
{
    enum { YIELD_FROM = 72, RESUME_AFTER_YIELD_FROM = 2 };
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint32_t minor = objects->runtime->minor;
    if (cpython_has_trait(minor, CPYTHON_HAS_AWAITING_STATE))
        return generator.state == at->state_awaiting;
    // The next instruction is a RESUME, whose argument says what the generator resumes from.
    if (!cpython_has_trait(minor, CPYTHON_HAS_FRAME_OBJECTS))
        return generator.state == at->state_awaiting &&
               byte_at(objects, cpython_field(objects, generator.frame, at->frame_instruction) + 3) >=
                   RESUME_AFTER_YIELD_FROM;
    int64_t unit = cpython_has_trait(minor, CPYTHON_COUNTS_INSTRUCTIONS) ? 2 : 1;
    int64_t last = int_at(objects, generator.frame + at->frame_instruction) * unit;
    uint64_t code = cpython_field(objects, generator.frame, at->frame_code);
    uint64_t bytecode = cpython_field(objects, code, at->code_bytes);
    return last >= 0 && byte_at(objects, bytecode + at->bytes_data + (uint64_t)last + 2) == YIELD_FROM;
}

// The awaited object is on top of the generator's value stack. From 3.15 it is second from the top.
static uint64_t awaited_by(const struct cpython_objects *objects, struct generator generator)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    if (!is_awaiting(objects, generator))
        return 0;
    uint64_t frame = generator.frame, top;
    if (at->frame_stack_top) {
        top = cpython_field(objects, frame, at->frame_stack_top);
    } else {
        uint64_t bottom =
            at->frame_stack ? cpython_field(objects, frame, at->frame_stack) : frame + at->frame_locals;
        top = bottom + (uint64_t)int_at(objects, frame + at->frame_stack_depth) * WORD;
    }
    uint64_t depth = cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_VALUE_ABOVE_AWAITED) ? 2 : 1;
    return cpython_field(objects, top - depth * WORD, 0) & ~(uint64_t)CPYTHON_TAG_BITS;
}

static void reverse(struct cpython_frame *frames, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        struct cpython_frame kept = frames[i];
        frames[i] = frames[count - 1 - i];
        frames[count - 1 - i] = kept;
    }
}

// The two ways to list a chain leave its frames' addresses in `walk->frames`, and return its whole length.
static size_t list_suspended(struct cpython_walk *walk, const struct cpython_objects *objects,
                             struct generator generator)
{
    size_t length = 0;
    for (; generator.frame && length < LONGEST_CHAIN;
         generator = read_generator(objects, awaited_by(objects, generator)))
        walk->frames[length++ % walk->capacity].value = generator.frame;
    // The array was filled as a ring buffer, so that a long chain keeps its inner end. This puts the
    // innermost frame first.
    size_t newer = length % walk->capacity;
    reverse(walk->frames, newer);
    reverse(walk->frames + newer, MIN(length, walk->capacity) - newer);
    return length;
}

// A running frame does not say what it awaits, but those frames lie above it on the stack of some thread.
static size_t list_running(struct cpython_walk *walk, const struct cpython_objects *objects,
                           uint64_t interpreter, uint64_t outermost)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t thread = cpython_field(objects, interpreter, at->interpreter_threads);
    for (size_t steps = 0; thread && steps < MOST_STEPS;
         steps++, thread = cpython_field(objects, thread, at->thread_next)) {
        uint64_t frame = cpython_field(objects, thread, at->thread_frame);
        if (at->cframe_previous)
            frame = cpython_field(objects, frame, at->cframe_frame);
        for (size_t length = 0; frame && steps < MOST_STEPS;
             steps++, frame = cpython_field(objects, frame, at->frame_previous)) {
            uint8_t owner = 0;
            if (at->frame_owner)
                owner = byte_at(objects, frame + at->frame_owner);
            else if (cpython_field(objects, frame, at->frame_generator))
                owner = CPYTHON_OWNER_GENERATOR;
            // A shim frame only marks an entry into the eval loop, and runs no Python code.
            if (owner >= CPYTHON_OWNER_SHIM)
                continue;
            if (length < walk->capacity)
                walk->frames[length].value = frame;
            length = owner == CPYTHON_OWNER_GENERATOR ? length + 1 : 0;
            if (frame == outermost)
                return length;
        }
    }
    // The coroutine has stopped meanwhile, or its greenlet was switched out.
    walk->frames[0].value = outermost;
    return 1;
}

bool cpython_walk_awaits(struct cpython_walk *walk, uint64_t interpreter, uint64_t coroutine)
{
    struct cpython_objects objects = {walk->runtime, walk->memory};
    cpython_clear_walk(walk);
    struct generator generator = read_generator(&objects, coroutine);
    bool is_running = generator.frame && generator.state == walk->runtime->offsets.state_running;
    if (!walk->capacity)
        return is_running;
    size_t length = is_running ? list_running(walk, &objects, interpreter, generator.frame)
                               : list_suspended(walk, &objects, generator);
    walk->cut = length > walk->capacity;
    for (size_t i = 0; i < MIN(length, walk->capacity); i++)
        walk->torn |= !cpython_add_frame(walk, walk->frames[i].value);
    return is_running;
}

bool cpython_walk_suspended(struct cpython_walk *walk, uint64_t coroutine, uint64_t *addresses)
{
    struct cpython_objects objects = {walk->runtime, walk->memory};
    cpython_clear_walk(walk);
    struct generator generator = read_generator(&objects, coroutine);
    if (generator.frame && generator.state == walk->runtime->offsets.state_running)
        return true;
    size_t length = list_suspended(walk, &objects, generator);
    walk->cut = length > walk->capacity;
    for (size_t i = 0; i < MIN(length, walk->capacity); i++) {
        addresses[walk->count] = walk->frames[i].value;
        walk->torn |= !cpython_add_frame(walk, walk->frames[i].value);
    }
    return false;
}
