#include "common/cpython/tasks.h"

#include "common/base/numbers.h"
#include "common/cpython/awaits.h"
#include "common/cpython/dicts.h"

enum { WORD = sizeof(uint64_t), MOST_STEPS = 1 << 22 };

// A task that C implements. Its structure is private to Modules/_asynciomodule.c and has changed in patch
// releases, so the offsets are taken from the size of a future, with which a task begins.
struct c_tasks {
    uint64_t type;
    uint64_t state;
    uint64_t awaited; // the coroutine follows, and from 3.8 the name
};

// From 3.14 such tasks are in linked lists, and the module states where (Py_AsyncioModuleDebugOffsets).
struct stated_offsets {
    uint64_t task_size, task_name, task_awaited_by, task_is_task, task_awaited_by_is_set, task_coroutine,
        task_node;
    uint64_t interpreter_size, interpreter_tasks;
    uint64_t thread_size, thread_loop, thread_running_task, thread_tasks;
};

struct listing {
    struct cpython_objects objects;
    struct cpython_walk *walk;
    uint64_t interpreter;
    struct c_tasks c_tasks;
    void (*visit)(void *context, const struct cpython_task *task);
    void *context;
};

struct task_fields {
    uint64_t awaited, coroutine, name;
};

static struct c_tasks describe_c_tasks(const struct cpython_objects *objects, uint64_t module)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t type = cpython_attribute(objects, module, "Task");
    uint64_t future = cpython_field(objects, type, at->type_base);
    uint64_t size = cpython_field(objects, future, at->type_size);
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_MANAGED_FUTURE_DICT))
        return (struct c_tasks){.type = type, .state = size - WORD, .awaited = size + WORD};
    uint64_t dict_offset = cpython_field(objects, future, at->type_dict_offset);
    return (struct c_tasks){.type = type, .state = dict_offset - 2 * (uint64_t)WORD, .awaited = size};
}

// Fails for a task that is done, and for any other object.
static bool read_pending(const struct listing *listing, uint64_t task, struct task_fields *out)
{
    enum { PENDING = 0 };
    const struct cpython_objects *objects = &listing->objects;
    uint32_t state;
    if (cpython_is_instance(objects, task, listing->c_tasks.type))
        return cpython_copy(objects, task + listing->c_tasks.state, &state, sizeof state) &&
               state == PENDING && cpython_copy(objects, task + listing->c_tasks.awaited, out, sizeof *out);
    // A task that is implemented in Python has no `_state` of its own until it is done: it inherits its
    // class's.
    uint64_t own_state = cpython_attribute(objects, task, "_state");
    *out = (struct task_fields){cpython_attribute(objects, task, "_fut_waiter"),
                                cpython_attribute(objects, task, "_coro"),
                                cpython_attribute(objects, task, "_name")};
    return out->coroutine && (!own_state || cpython_text_is(objects, own_state, "PENDING"));
}

// From 3.12 a task without a name keeps only its number.
static void name_by_number(const struct cpython_objects *objects, uint64_t number, char *name)
{
    struct {
        uint64_t tag; // the count of digits, above three flags
        uint32_t digits[2];
    } value;
    if (!(cpython_flags_of(objects, number) & CPYTHON_LONG_TYPE) ||
        !cpython_copy(objects, number + objects->runtime->offsets.object_size, &value, sizeof value))
        return;
    uint64_t digit_count = value.tag >> 3;
    uint64_t rest = value.digits[0] + (digit_count > 1 ? (uint64_t)value.digits[1] << 30 : 0);
    char digits[24], *first = digits + sizeof digits;
    *--first = '\0';
    do {
        *--first = (char)('0' + rest % 10);
        rest /= 10;
    } while (rest);
    memcpy(mempcpy(name, "Task-", strlen("Task-")), first, (size_t)(digits + sizeof digits - first));
}

static void visit_task(void *context, uint64_t address)
{
    const struct listing *listing = context;
    const struct cpython_objects *objects = &listing->objects;
    struct task_fields fields;
    if (!read_pending(listing, address, &fields))
        return;
    char awaited_type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, fields.awaited, awaited_type);
    struct cpython_task task = {.address = address,
                                .awaited = strcmp(awaited_type, "NoneType") == 0 ? 0 : fields.awaited};
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_TASK_NAMES) &&
        !cpython_read_text(objects, fields.name, task.name, sizeof task.name) &&
        cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_LAZY_TASK_NAMES))
        name_by_number(objects, fields.name, task.name);
    task.is_running = cpython_walk_awaits(listing->walk, listing->interpreter, fields.coroutine);
    listing->visit(listing->context, &task);
}

static void visit_reference(void *context, uint64_t weak_reference)
{
    const struct listing *listing = context;
    visit_task(context, cpython_first_field(&listing->objects, weak_reference));
}

// The table of offsets is not exported, but one of the first words of the module's state points to it.
static bool find_stated_offsets(const struct listing *listing, uint64_t module, struct stated_offsets *out)
{
    enum { WORDS_TO_SEARCH = 32 };
    const struct cpython_objects *objects = &listing->objects;
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t task_size = cpython_field(objects, listing->c_tasks.type, at->type_size);
    uint64_t state = cpython_field(objects, module, at->module_state);
    for (uint64_t i = 0; state && i < WORDS_TO_SEARCH; i++)
        if (cpython_copy(objects, cpython_field(objects, state, i * WORD), out, sizeof *out) &&
            out->task_size == task_size && out->task_coroutine == listing->c_tasks.awaited + WORD)
            return true;
    return false;
}

// The list is circular. A node that does not point back has left it, and ends the walk.
static void visit_linked(struct listing *listing, uint64_t head, uint64_t task_node)
{
    struct {
        uint64_t next, previous;
    } links;
    uint64_t previous = head, node = cpython_field(&listing->objects, head, 0);
    for (int steps = 0; node != head && steps < MOST_STEPS; steps++, previous = node, node = links.next) {
        if (!cpython_copy(&listing->objects, node, &links, sizeof links) || links.previous != previous)
            return;
        visit_task(listing, node - task_node);
    }
}

// A task is listed by the thread that made it, and by the interpreter once that thread has ended.
static void visit_all_linked(struct listing *listing, uint64_t module)
{
    const struct cpython_objects *objects = &listing->objects;
    const struct cpython_offsets *at = &objects->runtime->offsets;
    struct stated_offsets stated;
    if (!find_stated_offsets(listing, module, &stated))
        return;
    visit_linked(listing, listing->interpreter + stated.interpreter_tasks, stated.task_node);
    uint64_t thread = cpython_field(objects, listing->interpreter, at->interpreter_threads);
    for (int steps = 0; thread && steps < CPYTHON_MOST_THREADS; steps++) {
        visit_linked(listing, thread + stated.thread_tasks, stated.task_node);
        thread = cpython_field(objects, thread, at->thread_next);
    }
}

static void visit_interpreter(struct listing *listing)
{
    const struct cpython_objects *objects = &listing->objects;
    uint32_t minor = objects->runtime->minor;
    uint64_t module = cpython_module(objects, listing->interpreter, "asyncio.tasks");
    if (!module)
        return;
    uint64_t c_module = cpython_module(objects, listing->interpreter, "_asyncio");
    listing->c_tasks = describe_c_tasks(objects, c_module);
    const char *set_name =
        cpython_has_trait(minor, CPYTHON_HAS_EAGER_TASKS) ? "_scheduled_tasks" : "_all_tasks";
    uint64_t weak_set = cpython_attribute(objects, module, set_name);
    cpython_each_in_set(objects, cpython_attribute(objects, weak_set, "data"), visit_reference, listing);
    if (cpython_has_trait(minor, CPYTHON_HAS_EAGER_TASKS))
        cpython_each_in_set(objects, cpython_attribute(objects, module, "_eager_tasks"), visit_task, listing);
    if (cpython_has_trait(minor, CPYTHON_HAS_LINKED_TASKS))
        visit_all_linked(listing, c_module);
}

void cpython_list_tasks(struct cpython_walk *walk,
                        void (*visit)(void *context, const struct cpython_task *task), void *context)
{
    const struct cpython_runtime *runtime = walk->runtime;
    struct listing listing = {
        .objects = {runtime, walk->memory}, .walk = walk, .visit = visit, .context = context};
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_TASK_SET))
        return;
    listing.interpreter = cpython_field(&listing.objects, runtime->interpreters, 0);
    for (int steps = 0; listing.interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        visit_interpreter(&listing);
        listing.interpreter =
            cpython_field(&listing.objects, listing.interpreter, runtime->offsets.interpreter_next);
    }
}
