#include "record/greenlets/gevent_queues.h"

#include "common/base/text.h"
#include "common/cpython/value_stack.h"

enum { WORD = sizeof(uint64_t), MOST_SLOTS = 32, MOST_BASES = 8, NAME_ROOM = 64 };

// The names of types begin so.
#define ANY_QUEUE "gevent._gevent_cqueue."
#define EVENT "gevent._gevent_cevent.Event"
#define RESULTS_OF_IMAP "gevent._gevent_c_imap."
#define RESULTS_OF_IWAIT "gevent._gevent_c_hub_primitives."

struct name {
    char text[NAME_ROOM];
};

// The beginning of a C string; "" if it cannot be read.
static struct name read_name(const struct cpython_objects *objects, uint64_t address)
{
    struct name name = {0};
    if (!cpython_copy(objects, address, name.text, sizeof name.text - 1))
        name.text[0] = '\0';
    return name;
}

static struct name name_of_type(const struct cpython_objects *objects, uint64_t type)
{
    return read_name(objects, cpython_field(objects, type, objects->runtime->offsets.type_name));
}

// Whether the name of the object's type, or of one of its bases, begins so.
static bool is_instance(const struct cpython_objects *objects, uint64_t object, const char *prefix)
{
    uint64_t type = cpython_type_of(objects, object);
    for (int steps = 0; type && steps < MOST_BASES; steps++) {
        if (text_starts_with(name_of_type(objects, type).text, prefix))
            return true;
        type = cpython_field(objects, type, objects->runtime->offsets.type_base);
    }
    return false;
}

// The name of a function that Cython has compiled; "" for any other object. Like a built-in function, it
// begins with a pointer to its PyMethodDef, which begins with the name.
static struct name name_of_compiled(const struct cpython_objects *objects, uint64_t object)
{
    if (!text_ends_with(name_of_type(objects, cpython_type_of(objects, object)).text,
                        "cython_function_or_method"))
        return (struct name){0};
    return read_name(objects, cpython_field(objects, cpython_first_field(objects, object), 0));
}

struct call {
    struct name function;
    uint64_t self;
};

// A method is either in one slot with its object in the next, or is bound to its object.
static struct call read_call(const struct cpython_objects *objects, uint64_t slot, uint64_t next_slot)
{
    if (strcmp(name_of_type(objects, cpython_type_of(objects, slot)).text, "method") != 0)
        return (struct call){name_of_compiled(objects, slot), next_slot};
    return (struct call){name_of_compiled(objects, cpython_first_field(objects, slot)),
                         cpython_field(objects, slot, objects->runtime->offsets.object_size + WORD)};
}

// These can lie below the function that is running: the end of a `with` block, and calls that will pass on
// what it returns.
static bool may_be_pending(const char *function)
{
    return strcmp(function, "__exit__") == 0 || text_starts_with(function, "put") ||
           text_starts_with(function, "spawn");
}

// Any other compiled function is taken to be the one that is running, so that what lies above it is ignored.
static bool calls_get_or_wait(const struct cpython_objects *objects, const uint64_t *slots, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct call call = read_call(objects, slots[i], i + 1 < count ? slots[i + 1] : 0);
        const char *function = call.function.text;
        if (strcmp(function, "get") == 0 || strcmp(function, "peek") == 0)
            return is_instance(objects, call.self, ANY_QUEUE);
        if (strcmp(function, "wait") == 0)
            return is_instance(objects, call.self, EVENT);
        if (*function && !may_be_pending(function))
            return false;
    }
    return false;
}

// A queue is its own iterator. Only the lowest slot is sure to be in use, and it has the outermost loop's. An
// inner loop can wait too, if it is over the results of other greenlets.
static bool loops_over_queue(const struct cpython_objects *objects, const uint64_t *slots, size_t count)
{
    for (size_t i = 1; i < count; i++)
        if (is_instance(objects, slots[i], RESULTS_OF_IMAP) ||
            is_instance(objects, slots[i], RESULTS_OF_IWAIT))
            return false;
    return count && is_instance(objects, slots[0], ANY_QUEUE);
}

bool gevent_waits_for_queue_or_event(const struct task_look *look)
{
    const struct cpython_objects *objects = &look->objects;
    uint64_t frame = look->frame_addresses[0];
    uint64_t slots[MOST_SLOTS];
    size_t count = cpython_copy_value_stack(objects, frame, slots, COUNT_OF(slots));
    if (cpython_is_in_for_iter(objects, frame, look->frames[0].instruction))
        return loops_over_queue(objects, slots, count);
    return calls_get_or_wait(objects, slots, count);
}
