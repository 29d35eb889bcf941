#include "target/agent/jobs/job_hooks.h"

#include <errno.h>

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/cpython/job_runners.h"
#include "common/cpython/own_frames.h"
#include "target/agent/core/channel.h"
#include "target/agent/inject/existing_threads.h"
#include "target/agent/jobs/job_records.h"
#include "target/agent/python/python_hooks.h"

// A function that submits lies at most this far above the Thread.start that it causes.
enum { FRAMES_TO_SUBMITTER = 5 };

// A function with the last role runs each job itself, and ends one by asking for the next.
enum role { HAS_NO_ROLE, SUBMITS, STARTS, ENDS_AND_STARTS };

static enum role role_in(const struct job_runner *runner, const struct cpython_function *function)
{
    if (cpython_function_is_named(function, runner->submits))
        return SUBMITS;
    for (size_t i = 0; i < COUNT_OF(runner->starts); i++)
        if (runner->starts[i] && cpython_function_is_named(function, runner->starts[i]))
            return runner->encloses ? STARTS : ENDS_AND_STARTS;
    return HAS_NO_ROLE;
}

// Finds the Python function at this depth, and the library with such a carrier that it belongs to; or NULL.
static const struct job_runner *runner_at(size_t depth, enum job_carrier carrier,
                                          struct cpython_function *function)
{
    if (!cpython_own_function(python_runtime(), (uint64_t)api.PyThreadState_Get(), depth, function))
        return NULL;
    for (const struct job_runner *runner = job_runners; runner < job_runners + COUNT_OF(job_runners);
         runner++)
        if (runner->carrier == carrier && cpython_function_is_in(function, runner->file))
            return runner;
    return NULL;
}

__attribute__((noinline)) static enum role find_role_of_caller(enum job_carrier carrier)
{
    struct cpython_function function;
    const struct job_runner *runner = runner_at(0, carrier, &function);
    return runner ? role_in(runner, &function) : HAS_NO_ROLE;
}

// The roles of recent callers, since comparing names would be most of what a job costs. An entry is the hash
// of a function and a kind of carrier, with the role in its lowest bits.
enum { KNOWN_ROLES = 256, ROLE_BITS = 2, ROLE_MASK = (1 << ROLE_BITS) - 1 };
static _Atomic uint64_t known_roles[KNOWN_ROLES];

// What the function that has called the hook does with a carrier of that kind.
static enum role role_of_caller(enum job_carrier carrier)
{
    uint64_t function = cpython_own_function_hash(python_runtime(), (uint64_t)api.PyThreadState_Get());
    uint64_t hash = hash_word(carrier, function);
    _Atomic uint64_t *place = &known_roles[hash % KNOWN_ROLES];
    uint64_t known = atomic_load_explicit(place, memory_order_relaxed);
    if (known >> ROLE_BITS == hash >> ROLE_BITS)
        return known & ROLE_MASK;
    enum role role = find_role_of_caller(carrier);
    atomic_store_explicit(place, (hash & ~(uint64_t)ROLE_MASK) | role, memory_order_relaxed);
    return role;
}

static const void *variable_at(size_t depth, const char *name)
{
    return (const void *)cpython_own_variable(python_runtime(), (uint64_t)api.PyThreadState_Get(), depth,
                                              name);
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

// Whether the thread is past the point at which it could start a job without passing a hook.
static __thread bool passes_hooks;

// `carrier` is NULL if a job only ends.
static void report_start(const void *carrier)
{
    int target_errno = errno;
    passes_hooks = true;
    struct agent_thread *self = recorded_thread();
    if (self)
        job_records_send_start(self, (uint64_t)carrier);
    errno = target_errno;
}

static any_method put, put_nowait, get, get_nowait, run_in_context, enter_lock;
static struct method_hook put_hook = {.ours = put}, get_hook = {.ours = get};
static struct method_hook get_nowait_hook = {.ours = get_nowait}, run_hook = {.ours = run_in_context};
static struct method_hook lock_hook = {.ours = enter_lock}, put_nowait_hook = {.ours = put_nowait};

// SimpleQueue.put and put_nowait, whose arguments come as an array and its length.
static void see_item(const void *arguments, const void *count)
{
    if (count && role_of_caller(CARRIED_BY_QUEUE_ITEM) == SUBMITS)
        report_submission(*(python_object *const *)arguments);
}

static python_object *put(python_object *queue, void *arguments, void *count, void *fourth, void *fifth)
{
    see_item(arguments, count);
    return put_hook.theirs(queue, arguments, count, fourth, fifth);
}

static python_object *put_nowait(python_object *queue, void *arguments, void *count, void *fourth,
                                 void *fifth)
{
    see_item(arguments, count);
    return put_nowait_hook.theirs(queue, arguments, count, fourth, fifth);
}

// The end of such a job is reported only if the worker's stack does not show it.
static python_object *take_item(any_method *theirs, python_object *queue, void *second, void *third,
                                void *fourth, void *fifth)
{
    enum role role = role_of_caller(CARRIED_BY_QUEUE_ITEM);
    if (role != STARTS && role != ENDS_AND_STARTS)
        return theirs(queue, second, third, fourth, fifth);
    if (role == ENDS_AND_STARTS)
        report_start(NULL);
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
    enum role role = role_of_caller(CARRIED_BY_CONTEXT);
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

// A worker that was waiting in SimpleQueue.get before the hook was there gets its next job unseen. But the
// job's `run` first of all marks its future as running, under an RLock. If a thread takes its first RLock in
// a later part of `run`, then that job is older than the hooks, and its start only says so.
__attribute__((noinline)) static void report_unseen_start(void)
{
    enum { DEPTH_OF_RUN = 2 }; // above Condition.__enter__ and the method of the future
    passes_hooks = true;
    struct cpython_function function;
    const struct job_runner *runner = runner_at(DEPTH_OF_RUN, CARRIED_BY_QUEUE_ITEM, &function);
    if (runner && runner->encloses && cpython_function_is_named(&function, runner->encloses))
        report_start(variable_at(DEPTH_OF_RUN, "self"));
}

// RLock.__enter__.
static python_object *enter_lock(python_object *lock, void *second, void *third, void *fourth, void *fifth)
{
    if (!passes_hooks)
        report_unseen_start();
    return lock_hook.theirs(lock, second, third, fourth, fifth);
}

static bool takes_array(uint64_t type, const char *name)
{
    const struct python_method *method = python_hooks_find_method(type, name);
    return method && method->flags == (PYTHON_FAST_CALL | PYTHON_TAKES_KEYWORDS);
}

// The hooks for submissions go in last, so that no job is reported whose start would be missed.
static void hook_queue(bool may_have_workers)
{
    if (put_hook.theirs)
        return;
    uint64_t type = python_hooks_find_type("_queue", "SimpleQueue", "_queue.SimpleQueue");
    if (!takes_array(type, "put"))
        return;
    python_hooks_put_before_method(type, "get", &get_hook);
    python_hooks_put_before_method(type, "get_nowait", &get_nowait_hook);
    if (may_have_workers) {
        uint64_t lock_type = python_hooks_find_type("_thread", "RLock", "_thread.RLock");
        python_hooks_put_before_method(lock_type, "__enter__", &lock_hook);
    }
    python_hooks_put_before_method(type, "put", &put_hook);
    if (takes_array(type, "put_nowait"))
        python_hooks_put_before_method(type, "put_nowait", &put_nowait_hook);
}

static void hook_context(void)
{
    if (!run_hook.theirs)
        python_hooks_put_before_method(python_hooks_objects.context_type, "run", &run_hook);
}

// Whether the calling thread is inside a function that starts a worker for jobs with such a carrier. `*out`
// is then the carrier that it is submitting, if it has made one.
static bool is_submitting(enum job_carrier carrier, const void **out)
{
    for (size_t depth = 1; depth <= FRAMES_TO_SUBMITTER; depth++) {
        struct cpython_function function;
        const struct job_runner *runner = runner_at(depth, carrier, &function);
        if (runner && runner->makes_worker)
            return cpython_function_is_named(&function, runner->makes_worker);
        if (runner && role_in(runner, &function) == SUBMITS) {
            *out = variable_at(depth, runner->variable);
            return true;
        }
    }
    return false;
}

// The job may have passed the hooked method before the hook was there. That is so for the first, and in trio
// for all that begin along with it. It does no harm to report a submission twice.
void job_hooks_see_new_thread(void)
{
    if (!python_hooks_are_possible())
        return;
    const void *carrier = NULL;
    if (is_submitting(CARRIED_BY_QUEUE_ITEM, &carrier))
        hook_queue(false);
    else if (is_submitting(CARRIED_BY_CONTEXT, &carrier))
        hook_context();
    if (carrier)
        report_submission(carrier);
}

void job_hooks_start_late(void)
{
    if (!python_hooks_are_possible())
        return;
    hook_queue(python_hooks_has_imported("concurrent.futures.thread"));
    hook_context();
}
