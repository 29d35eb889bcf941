#include "common/cpython/thread_name.h"

#include "common/cpython/dicts.h"

bool cpython_name_of_thread_object(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                   uint64_t thread, char *name, size_t room)
{
    struct cpython_objects objects = {runtime, memory};
    const char *attribute =
        cpython_has_trait(runtime->minor, CPYTHON_IS_PYTHON_2) ? "_Thread__name" : "_name";
    uint64_t text = cpython_attribute(&objects, thread, attribute);
    return cpython_read_text(&objects, text, name, room);
}

// Each interpreter has a threading module of its own. The oldest that knows the thread has started it.
bool cpython_thread_name(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                         uint64_t pthread, char *name, size_t room)
{
    struct cpython_objects objects = {runtime, memory};
    uint64_t interpreter = cpython_field(&objects, runtime->interpreters, 0), thread = 0;
    for (int steps = 0; interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        uint64_t active =
            cpython_attribute(&objects, cpython_module(&objects, interpreter, "threading"), "_active");
        uint64_t found = cpython_item_by_number(&objects, active, pthread);
        thread = found ? found : thread;
        interpreter = cpython_field(&objects, interpreter, runtime->offsets.interpreter_next);
    }
    return cpython_name_of_thread_object(runtime, memory, thread, name, room);
}

static bool has_references(const struct cpython_objects *objects, uint64_t object)
{
    if (!objects->runtime->free_threaded)
        return (uint32_t)cpython_field(objects, object, 0) != 0;
    // The owning thread and the others count apart. The lowest bits of the shared count are flags.
    enum { LOCAL_COUNT = 12, SHARED_COUNT = 16, FLAG_BITS = 2 };
    return (uint32_t)cpython_field(objects, object, LOCAL_COUNT) != 0 ||
           cpython_field(objects, object, SHARED_COUNT) >> FLAG_BITS != 0;
}

// Reads Thread.ident. A Python 2 int is one word. A Python 3 int has a length and then 30-bit digits, of
// which an address needs two.
static uint64_t ident_of(const struct cpython_objects *objects, uint64_t thread)
{
    enum { DIGIT_BITS = 30 };
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_IS_PYTHON_2))
        return cpython_first_field(objects, cpython_attribute(objects, thread, "_Thread__ident"));
    uint64_t digits = cpython_field(objects, cpython_attribute(objects, thread, "_ident"),
                                    objects->runtime->offsets.object_size + sizeof(uint64_t));
    return (uint32_t)digits | (digits >> 32) << DIGIT_BITS;
}

bool cpython_thread_object_lives(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                 uint64_t thread, uint64_t pthread)
{
    struct cpython_objects objects = {runtime, memory};
    return ident_of(&objects, thread) == pthread && has_references(&objects, thread);
}
