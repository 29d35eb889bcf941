#include "target/agent/jobs/job_hooks.h"

#include <errno.h>

#include "common/base/numbers.h"
#include "common/cpython/job_runners.h"
#include "common/cpython/own_frames.h"
#include "target/agent/core/channel.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/jobs/job_records.h"
#include "target/agent/python/python_hooks.h"

// A function that submits lies at most this far above the Thread.start that it causes.
enum { FRAMES_TO_SUBMITTER = 5 };

enum role { HAS_NO_ROLE, SUBMITS, STARTS };

static enum role role_in(const struct job_runner *runner, const struct cpython_function *function)
{
    if (cpython_function_is_named(function, runner->submits))
        return SUBMITS;
    for (size_t i = 0; i < COUNT_OF(runner->starts); i++)
        if (runner->starts[i] && cpython_function_is_named(function, runner->starts[i]))
            return STARTS;
    return HAS_NO_ROLE;
}

// What the Python function at this depth does with a carrier of that kind.
static enum role role_at(size_t depth, enum job_carrier carrier)
{
    struct cpython_function function;
    if (!cpython_own_function(python_runtime(), (uint64_t)api.PyThreadState_Get(), depth, &function))
        return HAS_NO_ROLE;
    for (const struct job_runner *runner = job_runners; runner < job_runners + COUNT_OF(job_runners);
         runner++)
        if (runner->carrier == carrier && cpython_function_is_in(&function, runner->file))
            return role_in(runner, &function);
    return HAS_NO_ROLE;
}

// NULL unless the calling thread is being recorded.
static struct agent_thread *recorded_thread(void)
{
    if (!channel_is_open())
        return NULL;
    return this_thread ? this_thread : existing_threads_set_this_thread(NULL);
}

static void report_submission(const void *carrier)
{
    int target_errno = errno;
    struct agent_thread *self = recorded_thread();
    if (self)
        job_records_send_submission(self, (uint64_t)carrier);
    errno = target_errno;
}

// `carrier` is NULL if a job only ends.
static void report_start(const void *carrier)
{
    int target_errno = errno;
    struct agent_thread *self = recorded_thread();
    if (self) {
        job_records_send_start(self, (uint64_t)carrier);
        self->first_job = 0;
    }
    errno = target_errno;
}

static any_method put, get, get_nowait, run_in_context;
static struct method_hook put_hook = {.ours = put}, get_hook = {.ours = get};
static struct method_hook get_nowait_hook = {.ours = get_nowait}, run_hook = {.ours = run_in_context};

// SimpleQueue.put, whose arguments come as an array and its length.
static python_object *put(python_object *queue, void *arguments, void *count, void *fourth, void *fifth)
{
    if (count && role_at(0, CARRIED_BY_QUEUE_ITEM) == SUBMITS)
        report_submission(*(python_object *const *)arguments);
    return put_hook.theirs(queue, arguments, count, fourth, fifth);
}

// The end of such a job is not reported: the worker's stack shows it.
static python_object *take_item(any_method *theirs, python_object *queue, void *second, void *third,
                                void *fourth, void *fifth)
{
    if (role_at(0, CARRIED_BY_QUEUE_ITEM) != STARTS)
        return theirs(queue, second, third, fourth, fifth);
    python_object *item = theirs(queue, second, third, fourth, fifth);
    if (item)
        report_start(item);
    return item;
}

static python_object *get(python_object *queue, void *second, void *third, void *fourth, void *fifth)
{
    return take_item(get_hook.theirs, queue, second, third, fourth, fifth);
}

static python_object *get_nowait(python_object *queue, void *second, void *third, void *fourth, void *fifth)
{
    return take_item(get_nowait_hook.theirs, queue, second, third, fourth, fifth);
}

static __thread bool is_in_context_of_job;

// Context.run. A job that is itself such a call comes here from the same frame as its start.
static python_object *run_in_context(python_object *context, void *second, void *third, void *fourth,
                                     void *fifth)
{
    enum role role = role_at(0, CARRIED_BY_CONTEXT);
    if (role == SUBMITS)
        report_submission(context);
    if (role != STARTS || is_in_context_of_job)
        return run_hook.theirs(context, second, third, fourth, fifth);
    report_start(context);
    is_in_context_of_job = true;
    python_object *result = run_hook.theirs(context, second, third, fourth, fifth);
    is_in_context_of_job = false;
    report_start(NULL);
    return result;
}

// These two return whether this very call has put the hooks in.

static bool hook_queue(void)
{
    if (put_hook.theirs)
        return false;
    uint64_t type = python_hooks_find_type("_queue", "SimpleQueue", "_queue.SimpleQueue");
    struct python_method *put_method = python_hooks_find_method(type, "put");
    if (!put_method || put_method->flags != (PYTHON_FAST_CALL | PYTHON_TAKES_KEYWORDS))
        return false;
    python_hooks_put_before_method(python_hooks_find_method(type, "get"), &get_hook);
    python_hooks_put_before_method(python_hooks_find_method(type, "get_nowait"), &get_nowait_hook);
    return python_hooks_put_before_method(put_method, &put_hook);
}

static bool hook_context(void)
{
    if (run_hook.theirs)
        return false;
    struct python_method *run = python_hooks_find_method(python_hooks_objects.context_type, "run");
    return python_hooks_put_before_method(run, &run_hook);
}

static bool is_submitting(enum job_carrier carrier)
{
    for (size_t depth = 1; depth <= FRAMES_TO_SUBMITTER; depth++)
        if (role_at(depth, carrier) == SUBMITS)
            return true;
    return false;
}

// The first job has passed the hooked method before the hook was there, so its carrier is not known. But it
// is nearly always the first that the new worker takes, so the worker's own state stands in for the carrier.
void job_hooks_see_new_thread(struct agent_thread *self, struct agent_thread *child)
{
    if (!python_hooks_are_possible())
        return;
    bool is_first_worker = (is_submitting(CARRIED_BY_QUEUE_ITEM) && hook_queue()) ||
                           (is_submitting(CARRIED_BY_CONTEXT) && hook_context());
    if (!is_first_worker)
        return;
    child->first_job = (uint64_t)child;
    job_records_send_submission(self, child->first_job);
}

void job_hooks_start_late(void)
{
    if (!python_hooks_are_possible())
        return;
    hook_queue();
    hook_context();
}
