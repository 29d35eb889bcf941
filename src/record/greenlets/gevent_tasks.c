// Finds gevent's greenlets for a look (see record/tasks/task_library.h). The tasks are the children of a hub,
// and the main greenlet of its thread, which also stands for the loop. They go by their implementations.
#include "common/cpython/dicts.h"
#include "common/cpython/members.h"
#include "record/greenlets/gevent_queues.h"
#include "record/greenlets/known_greenlets.h"
#include "record/tasks/task_library.h"

enum { WORD = sizeof(uint64_t), MOST_PARENTS = 256, MOST_THREADS_TO_SEARCH = 64, MOST_FAILURES = 100 };

// A thread that has greenlets.
struct thread_variable {
    uint64_t pthread, variable;
};

struct gevent_state {
    uint64_t hub_type;
    struct greenlet_layout layout;
    int failures; // to learn the layout although there is a hub, in a row
    VEC(struct thread_variable) threads;
    struct known_greenlets known;
};

static struct greenlet_reader reader_for(const struct task_look *look, const struct gevent_state *state)
{
    return (struct greenlet_reader){look->objects, CPYTHON_SHARED, state->layout};
}

static void add_thread(struct gevent_state *state, uint64_t pthread, uint64_t variable)
{
    vec_each (thread, &state->threads) {
        if (thread->pthread == pthread) {
            thread->variable = variable;
            return;
        }
    }
    vec_push(&state->threads, {pthread, variable});
}

// A thread publishes its variable in the slot for its waits.
static void add_published_threads(struct gevent_state *state, const struct process *process)
{
    uint32_t count = MIN(process->shared->slots_used, wire_slot_count(process->ring.capacity));
    for (uint32_t index = 0; index < count; index++) {
        const struct wire_wait_slot *slot = wire_slot_at(&process->ring, index);
        if (slot->greenlets && thread_set_running(&process->threads, slot->tid))
            add_thread(state, slot->pthread, slot->greenlets);
    }
}

// After an attach that can be long in coming. The oldest threads are the likeliest to have a hub.
static void search_threads(struct gevent_state *state, struct task_look *look)
{
    SCOPED(drop_vec) address_vec threads = {0};
    task_look_list_threads(look, &threads);
    for (size_t i = threads.count - MIN(threads.count, MOST_THREADS_TO_SEARCH); i < threads.count; i++) {
        task_look_make_room(look);
        uint64_t pthread =
            cpython_field(&look->objects, threads.at[i], look->objects.runtime->offsets.thread_pthread);
        uint64_t variable = pthread ? greenlet_find_variable(&look->objects, pthread) : 0;
        if (variable)
            add_thread(state, pthread, variable);
    }
}

// A program can import gevent long before it uses it, or never use it. The class counts its hubs in an int,
// whose first word has the number of its digits: none for 0.
static bool may_have_hub(const struct cpython_objects *objects, uint64_t hub_type)
{
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t members = cpython_field(objects, hub_type, at->type_dict);
    uint64_t counter = cpython_item_by_name(objects, members, "_hub_counter");
    return !counter || cpython_first_field(objects, counter) >> at->int_size_shift != 0;
}

static bool prepare(struct task_look *look, void *untyped, uint64_t module)
{
    struct gevent_state *state = untyped;
    const struct process *process = look->process;
    uint64_t hub_type = cpython_attribute(&look->objects, module, "Hub");
    state->hub_type = hub_type ? hub_type : state->hub_type;
    if (!state->hub_type || state->failures == MOST_FAILURES)
        return false;
    if (!state->layout.base_size && !may_have_hub(&look->objects, state->hub_type))
        return false;
    state->threads.count = 0;
    add_published_threads(state, process);
    if (process->hello.is_read_only || process->hello.is_injected || !process->shared->greenlet_log)
        search_threads(state, look);
    struct greenlet_reader reader = reader_for(look, state);
    struct greenlet_thread unused;
    for (size_t i = 0; i < state->threads.count && !reader.layout.base_size; i++)
        greenlet_read_thread(&reader, state->threads.at[i].variable, &unused);
    state->layout = reader.layout;
    state->failures = state->layout.base_size ? 0 : state->failures + 1;
    if (state->failures == MOST_FAILURES)
        catalog_warn(
            process->recording->catalog, "greenlets_missing",
            "plait cannot read the greenlets of %s, so the time for which they were suspended is missing.",
            process->name);
    return state->layout.base_size != 0;
}

// Each greenlet that has begun has a reference to its main greenlet. A count of references comes first in an
// object.
static uint64_t count_references(const struct task_look *look, const struct gevent_state *state)
{
    uint64_t count = 0;
    vec_each (thread, &state->threads) {
        uint64_t main = cpython_field(&look->objects, cpython_field(&look->objects, thread->variable, 0), 0);
        count += (uint32_t)cpython_field(&look->objects, main, 0);
    }
    return count;
}

static void list(struct task_look *look, void *untyped, address_vec *out)
{
    struct gevent_state *state = untyped;
    add_published_threads(state, look->process);
    bool has_log = look->process->shared->greenlet_log != 0;
    known_greenlets_update(&state->known, look, has_log ? 0 : count_references(look, state));
    vec_reserve(out, out->count + state->known.all.count);
    vec_each (greenlet, &state->known.all)
        out->at[out->count++] = greenlet->implementation;
}

// A task also runs while a greenlet runs that works for it.
static bool is_running(const struct greenlet_reader *reader, const struct gevent_state *state,
                       const struct greenlet *task, uint64_t running)
{
    struct greenlet greenlet;
    for (int steps = 0; steps < MOST_PARENTS; steps++, running = greenlet.parent) {
        if (running == task->object)
            return true;
        if (cpython_is_instance(&reader->objects, running, state->hub_type) ||
            !greenlet_read(reader, running, &greenlet))
            break;
    }
    return false;
}

static bool has_type_name(const struct cpython_objects *objects, uint64_t object, const char *name)
{
    char actual[CPYTHON_TYPE_NAME_ROOM];
    uint64_t text =
        cpython_field(objects, cpython_type_of(objects, object), objects->runtime->offsets.type_name);
    size_t size = strlen(name) + 1;
    return size <= sizeof actual && cpython_copy(objects, text, actual, size) &&
           memcmp(actual, name, size) == 0;
}

// The object of a timer ends with libev's ev_timer, and has a pointer to that. An ev_timer begins with a flag
// that is set until it expires, and ends with its deadline and its period.
static void read_timer(const struct cpython_objects *objects, uint64_t timer, struct seen_task *out)
{
    enum { SMALLEST_TIMER = 5 * WORD, LARGEST_TIMER = 6 * WORD, LARGEST_OBJECT = 32 * WORD };
    const struct cpython_offsets *at = &objects->runtime->offsets;
    if (!has_type_name(objects, timer, "gevent.libev.corecext.timer"))
        return;
    uint64_t size = cpython_field(objects, cpython_type_of(objects, timer), at->type_size),
             end = timer + size;
    for (uint64_t offset = at->object_size; offset < MIN(size, LARGEST_OBJECT); offset += WORD) {
        uint64_t start = cpython_field(objects, timer, offset);
        int32_t is_active;
        double deadline_s;
        if ((end - start != SMALLEST_TIMER && end - start != LARGEST_TIMER) ||
            !cpython_copy(objects, start, &is_active, sizeof is_active) ||
            !cpython_copy(objects, end - 2 * (uint64_t)WORD, &deadline_s, sizeof deadline_s))
            continue;
        if (is_active)
            out->due_ns = task_due_ns(deadline_s);
        else
            out->activity = TASK_IS_READY;
        return;
    }
}

// gevent.sleep(0) only gives way to the others. It has a waiter, and no timer.
static void read_sleep(struct task_look *look, struct seen_task *out)
{
    enum { WAITER = 4, TIMER = 5 }; // among its local variables
    const struct cpython_objects *objects = &look->objects;
    uint64_t timer = cpython_local(objects, look->frame_addresses[0], TIMER);
    if (timer)
        read_timer(objects, timer, out);
    else if (cpython_local(objects, look->frame_addresses[0], WAITER))
        out->activity = TASK_IS_READY;
}

static void read_innermost_frame(struct task_look *look, struct seen_task *out)
{
    struct python_name innermost =
        python_codes_name(look->process->recording, &look->process->codes, &look->walk.frames[0]);
    if (python_name_is(innermost, "sleep", "/gevent/hub.py"))
        read_sleep(look, out);
    else if (!strstr(innermost.path, "/gevent/")) // its own waits, as for sockets, are not for work
        out->is_in_queue_or_event = gevent_waits_for_queue_or_event(look);
}

static bool read_task(struct task_look *look, void *untyped, uint64_t implementation, struct seen_task *out)
{
    struct gevent_state *state = untyped;
    struct greenlet_reader reader = reader_for(look, state);
    uint64_t object = greenlet_of_implementation(&reader, implementation);
    known_greenlets_note(&state->known, look, implementation, object != 0);
    struct greenlet task, main;
    struct greenlet_thread thread;
    if (!greenlet_read(&reader, object, &task) || !task.is_active ||
        (task.parent && !cpython_is_instance(&look->objects, task.parent, state->hub_type)))
        return false;
    if (!greenlet_read(&reader, task.main, &main) ||
        !cpython_copy(&look->objects, main.thread, &thread, sizeof thread))
        return false;
    out->loop = main.object;
    if (!task.top_frame || is_running(&reader, state, &task, thread.running)) {
        out->activity = TASK_RUNS;
        return true;
    }
    out->activity = TASK_AWAITS;
    out->python_context = greenlet_task_key(look->objects.runtime, look->objects.memory,
                                            task.parent ? task.object : 0, task.context);
    look->walk.torn = !greenlet_add_frames(&look->walk, &task, look->frame_addresses);
    if (look->walk.count && !look->walk.torn)
        read_innermost_frame(look, out);
    // These frames also lead to the ranges of --range-function. But outside the main greenlet, those are
    // bound to the task already.
    if (task.parent)
        memset(look->frame_addresses, 0, look->walk.count * sizeof *look->frame_addresses);
    return true;
}

static bool is_run_by(struct task_look *look, void *untyped, uint64_t loop, uint64_t thread_state)
{
    const struct gevent_state *state = untyped;
    const struct cpython_objects *objects = &look->objects;
    uint64_t pthread = cpython_field(objects, thread_state, objects->runtime->offsets.thread_pthread);
    vec_each (thread, &state->threads)
        if (thread->pthread == pthread)
            return cpython_field(objects, cpython_field(objects, thread->variable, 0), 0) == loop;
    return false;
}

static void fini(void *untyped)
{
    struct gevent_state *state = untyped;
    vec_fini(&state->threads);
    known_greenlets_fini(&state->known);
}

const struct task_library gevent_library = {
    .module = "gevent.hub",
    .state_size = sizeof(struct gevent_state),
    .prepare = prepare,
    .list = list,
    .read = read_task,
    .is_run_by = is_run_by,
    .fini = fini,
};
