#include "cpython/thread_name.h"

#include "cpython/dicts.h"

bool cpython_name_of_thread_object(const struct cpython_runtime *runtime, struct cpython_memory *memory,
                                   uint64_t thread, char *name, size_t room)
{
    struct cpython_objects objects = {runtime, memory};
    uint64_t text = cpython_attribute(&objects, thread, runtime->minor ? "_name" : "_Thread__name");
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
