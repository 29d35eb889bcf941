#include "record/tasks/trio_listing.h"

#include "common/cpython/awaits.h"
#include "common/cpython/dicts.h"
#include "common/cpython/members.h"
#include "common/cpython/traits.h"
#include "record/tasks/trio_runners.h"

struct listing {
    struct cpython_objects objects;
    struct cpython_walk *walk;
    void (*visit)(void *context, const struct cpython_task *task);
    void *context;
    bool has_trio, has_runner;

    // Of the interpreter that is being listed.
    uint64_t interpreter, task_type;
    uint64_t task_name, task_coroutine; // offsets of members
};

static void visit_task(void *context, uint64_t address)
{
    const struct listing *listing = context;
    const struct cpython_objects *objects = &listing->objects;
    if (cpython_type_of(objects, address) != listing->task_type)
        return;
    struct cpython_task task = {.address = address};
    cpython_read_text(objects, cpython_member(objects, address, listing->task_name), task.name,
                      sizeof task.name);
    uint64_t coroutine = cpython_member(objects, address, listing->task_coroutine);
    task.is_running = cpython_walk_awaits(listing->walk, listing->interpreter, coroutine);
    listing->visit(listing->context, &task);
}

static void visit_interpreter(struct listing *listing)
{
    const struct cpython_objects *objects = &listing->objects;
    const struct cpython_offsets *at = &objects->runtime->offsets;
    uint64_t module = cpython_module(objects, listing->interpreter, TRIO_RUN_MODULE);
    uint64_t runner_type = cpython_attribute(objects, module, "Runner");
    listing->task_type = cpython_attribute(objects, module, "Task");
    if (!runner_type || !listing->task_type)
        return;
    listing->has_trio = true;
    listing->task_name = cpython_member_offset(objects, listing->task_type, "name");
    listing->task_coroutine = cpython_member_offset(objects, listing->task_type, "coro");
    uint64_t runner_tasks = cpython_member_offset(objects, runner_type, "tasks");

    uint64_t thread = cpython_field(objects, listing->interpreter, at->interpreter_threads);
    for (int steps = 0; thread && steps < CPYTHON_MOST_THREADS; steps++) {
        uint64_t runner = trio_runner_of_thread(objects, runner_type, thread);
        listing->has_runner |= runner != 0;
        cpython_each_in_set(objects, cpython_member(objects, runner, runner_tasks), visit_task, listing);
        thread = cpython_field(objects, thread, at->thread_next);
    }
}

bool trio_list_tasks(struct cpython_walk *walk, void (*visit)(void *context, const struct cpython_task *task),
                     void *context)
{
    const struct cpython_runtime *runtime = walk->runtime;
    struct listing listing = {
        .objects = {runtime, walk->memory}, .walk = walk, .visit = visit, .context = context};
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_TASK_SET))
        return true;
    listing.interpreter = cpython_field(&listing.objects, runtime->interpreters, 0);
    for (int steps = 0; listing.interpreter && steps < CPYTHON_MOST_INTERPRETERS; steps++) {
        visit_interpreter(&listing);
        listing.interpreter =
            cpython_field(&listing.objects, listing.interpreter, runtime->offsets.interpreter_next);
    }
    return listing.has_runner || !listing.has_trio;
}
