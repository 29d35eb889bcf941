#include "common/cpython/tasks.h"

#include "common/base/numbers.h"
#include "common/cpython/awaits.h"
#include "common/cpython/dicts.h"

enum { WORD = sizeof(uint64_t), MOST_STEPS = 1 << 22, PENDING = 0 };

// From 3.14 the tasks that C implements are in linked lists, and the module states where
// (Py_AsyncioModuleDebugOffsets).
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
    struct cpython_asyncio asyncio;
    void (*visit)(void *context, const struct cpython_task *task);
    void *context;
};

static void describe_c_types(const struct cpython_objects *objects, uint64_t module,
                             struct cpython_asyncio *out)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    out->task_type = cpython_attribute(objects, module, "Task");
    out->future_type = cpython_field(objects, out->task_type, at->type_base);
    uint64_t size = cpython_field(objects, out->future_type, at->type_size);
    if (cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_MANAGED_FUTURE_DICT)) {
        out->future_state = size - WORD;
        out->task_awaited = size + WORD;
    } else {
        out->future_state =
            cpython_field(objects, out->future_type, at->type_dict_offset) - 2 * (uint64_t)WORD;
        out->task_awaited = size;
    }
}

// The table of offsets is not exported, but one of the first words of the module's state points to it.
static void find_stated_offsets(const struct cpython_objects *objects, uint64_t module,
                                struct cpython_asyncio *out)
{
    enum { WORDS_TO_SEARCH = 32 };
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t task_size = cpython_field(objects, out->task_type, at->type_size);
    uint64_t state = cpython_field(objects, module, at->module_state);
    for (uint64_t i = 0; state && i < WORDS_TO_SEARCH; i++) {
        struct stated_offsets stated;
        if (cpython_copy(objects, cpython_field(objects, state, i * WORD), &stated, sizeof stated) &&
            stated.task_size == task_size && stated.task_coroutine == out->task_awaited + WORD) {
            out->interpreter_tasks = stated.interpreter_tasks;
            out->thread_tasks = stated.thread_tasks;
            out->task_node = stated.task_node;
            out->thread_loop = stated.thread_loop;
            return;
        }
    }
}

bool cpython_find_asyncio(const struct cpython_objects *objects, uint64_t interpreter, uint64_t module,
                          struct cpython_asyncio *out)
{
    uint32_t minor = objects->runtime->minor;
    bool has_eager_tasks = cpython_has_trait(minor, CPYTHON_HAS_EAGER_TASKS);
    uint64_t weak_set =
        cpython_attribute(objects, module, has_eager_tasks ? "_scheduled_tasks" : "_all_tasks");
    *out = (struct cpython_asyncio){
        .weak_set = cpython_attribute(objects, weak_set, "data"),
        .eager_set = has_eager_tasks ? cpython_attribute(objects, module, "_eager_tasks") : 0,
        .thread_loop = objects->runtime->offsets.thread_loop,
    };
    uint64_t c_module = cpython_module(objects, interpreter, "_asyncio");
    describe_c_types(objects, c_module, out);
    if (cpython_has_trait(minor, CPYTHON_HAS_LINKED_TASKS))
        find_stated_offsets(objects, c_module, out);
    // The module ends by replacing its sets with those of _asyncio, if that exists.
    return out->weak_set && (!out->task_type || cpython_attribute(objects, module, "_c_leave_task"));
}

bool cpython_future_is_done(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                            uint64_t future)
{
    if (cpython_is_instance(objects, future, asyncio->future_type))
        return cpython_read_int(objects->memory, CPYTHON_SHARED, future + asyncio->future_state) != PENDING;
    // One that is implemented in Python has no `_state` of its own until it is done: it inherits its class's.
    uint64_t own_state = cpython_attribute(objects, future, "_state");
    return own_state && !cpython_text_is(objects, own_state, "PENDING");
}

static bool read_c_task(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                        uint64_t task, struct cpython_task_fields *out)
{
    uint64_t words[4];
    if (!cpython_copy(objects, task + asyncio->task_awaited, words, sizeof words))
        return false;
    bool has_name = cpython_has_trait(objects->runtime->minor, CPYTHON_HAS_TASK_NAMES);
    *out = (struct cpython_task_fields){.awaited = words[0],
                                        .coroutine = words[1],
                                        .name = has_name ? words[2] : 0,
                                        .context = has_name ? words[3] : words[2],
                                        .loop = cpython_first_field(objects, task)};
    return true;
}

static bool read_python_task(const struct cpython_objects *objects, uint64_t task,
                             struct cpython_task_fields *out)
{
    uint64_t coroutine = cpython_attribute(objects, task, "_coro");
    if (!coroutine)
        return false;
    uint64_t awaited = cpython_attribute(objects, task, "_fut_waiter");
    char awaited_type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, awaited, awaited_type);
    *out = (struct cpython_task_fields){.awaited = strcmp(awaited_type, "NoneType") == 0 ? 0 : awaited,
                                        .coroutine = coroutine,
                                        .name = cpython_attribute(objects, task, "_name"),
                                        .context = cpython_attribute(objects, task, "_context"),
                                        .loop = cpython_attribute(objects, task, "_loop")};
    return true;
}

bool cpython_read_task(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                       uint64_t task, struct cpython_task_fields *out)
{
    bool is_task = cpython_is_instance(objects, task, asyncio->task_type)
                       ? read_c_task(objects, asyncio, task, out)
                       : read_python_task(objects, task, out);
    return is_task && !cpython_future_is_done(objects, asyncio, task);
}

bool cpython_runs_loop(const struct cpython_objects *objects, const struct cpython_asyncio *asyncio,
                       uint64_t thread_state, uint64_t loop, int32_t pid)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    // PyThreadState grew by a word within the 3.13 series, and moved the loop, which follows it.
    if (asyncio->thread_loop)
        return cpython_field(objects, thread_state, asyncio->thread_loop) == loop ||
               cpython_field(objects, thread_state, asyncio->thread_loop - WORD) == loop;
    uint64_t dict = cpython_field(objects, thread_state, at->thread_dict);
    uint64_t entry = cpython_item_by_name(objects, dict, "__asyncio_running_event_loop__");
    char type[CPYTHON_TYPE_NAME_ROOM];
    cpython_builtin_type_name(objects, entry, type);
    if (strcmp(type, "_RunningLoopHolder") != 0)
        return entry == loop;
    int32_t loop_pid =
        (int32_t)cpython_read_int(objects->memory, CPYTHON_SHARED, entry + at->object_size + WORD);
    return loop_pid == pid && cpython_first_field(objects, entry) == loop;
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
    struct cpython_task_fields fields;
    if (!cpython_read_task(objects, &listing->asyncio, address, &fields))
        return;
    struct cpython_task task = {.address = address, .awaited = fields.awaited};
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
static void visit_all_linked(struct listing *listing)
{
    const struct cpython_objects *objects = &listing->objects;
    const struct cpython_offsets *at = &objects->runtime->offsets;
    const struct cpython_asyncio *asyncio = &listing->asyncio;
    visit_linked(listing, listing->interpreter + asyncio->interpreter_tasks, asyncio->task_node);
    uint64_t thread = cpython_field(objects, listing->interpreter, at->interpreter_threads);
    for (int steps = 0; thread && steps < CPYTHON_MOST_THREADS; steps++) {
        visit_linked(listing, thread + asyncio->thread_tasks, asyncio->task_node);
        thread = cpython_field(objects, thread, at->thread_next);
    }
}

static void visit_interpreter(struct listing *listing)
{
    const struct cpython_objects *objects = &listing->objects;
    uint64_t module = cpython_module(objects, listing->interpreter, "asyncio.tasks");
    if (!module || !cpython_find_asyncio(objects, listing->interpreter, module, &listing->asyncio))
        return;
    cpython_each_in_set(objects, listing->asyncio.weak_set, visit_reference, listing);
    cpython_each_in_set(objects, listing->asyncio.eager_set, visit_task, listing);
    if (listing->asyncio.task_node)
        visit_all_linked(listing);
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
