#include "analysis/engine/stack_facts.h"

#include "common/base/numbers.h"
#include "common/base/text.h"

// Before Python 3.11 a method's name lacks its class.
static bool is_method(const struct result_function *function, const char *module, const char *name)
{
    const char *dot = strrchr(function->name, '.');
    return strcmp(dot ? dot + 1 : function->name, name) == 0 && strcmp(function->module, module) == 0;
}

static bool is_comprehension(const struct result_function *function)
{
    return text_ends_with(function->name, "comp>") || text_ends_with(function->name, "<genexpr>");
}

static bool is_in(const struct result_function *function, const char *package)
{
    return text_starts_with(function->module, package);
}

// What is known so far, as a stack is read from its root.
struct reading {
    struct stack_facts facts;
    bool in_loop;      // inside something that an event loop has called
    bool in_runner;    // inside asyncio.run, whose loop may be native code that the stack lacks
    bool is_suspended; // past the marker under which a suspended task's frames stand
    bool in_executor, has_python;
};

static bool begins_helper_process(const struct result_function *function)
{
    return is_method(function, "multiprocessing.process", "_bootstrap") ||
           is_method(function, "multiprocessing.resource_tracker", "main") ||
           is_method(function, "multiprocessing.forkserver", "main");
}

static void read_executor(const struct result_function *function, struct reading *reading)
{
    bool is_machinery = is_in(function, "concurrent.futures.") || is_in(function, "multiprocessing.") ||
                        strcmp(function->module, "queue") == 0 || strcmp(function->module, "threading") == 0;
    reading->facts.has_work |=
        is_method(function, "concurrent.futures.thread", "run") || (reading->in_executor && !is_machinery);
    reading->in_executor |= is_method(function, "multiprocessing.pool", "worker") ||
                            is_method(function, "concurrent.futures.process", "_process_worker");
}

static bool is_loop_machinery(const struct result_function *function)
{
    return is_in(function, "asyncio.") || is_in(function, "uvloop") || is_in(function, "trio.") ||
           is_in(function, "gevent.");
}

// This method is usually compiled, so its frame may be a native one.
static bool begins_gevent_task(const struct result_function *function)
{
    return text_ends_with(function->name, "Greenlet.run") && strstr(function->module, "gevent");
}

// A stack's task is the outermost frame of user code that the loop has called. Failing that it is the
// outermost one of a library, or for a suspended task any.
static void read_task(const struct result *result, const struct result_frame *frame, struct reading *reading)
{
    const struct result_function *function = frame_function(result, frame);
    struct result_frame *task = &reading->facts.task;
    const struct result_function *known = frame_function(result, task);
    bool is_better;
    if (function->origin == ORIGIN_USER)
        is_better =
            (reading->in_loop || reading->in_runner) && (!task->function || known->origin != ORIGIN_USER);
    else if (is_loop_machinery(function))
        is_better = reading->is_suspended && !task->function;
    else
        is_better = reading->in_loop && (!task->function || is_loop_machinery(known));
    if (is_better)
        *task = *frame;
    reading->in_runner |= is_method(function, "asyncio.runners", "run") ||
                          is_method(function, "uvloop", "run") ||
                          is_method(function, "asyncio.base_events", "run_until_complete");
    reading->in_loop |= is_method(function, "asyncio.events", "_run") ||
                        is_method(function, "trio._core._run", "unrolled_run") ||
                        begins_gevent_task(function);
}

// Libraries also use queues and events on the way to a result, so those count only where user code awaits
// them.
static void read_awaited(const struct result_function *function, struct reading *reading)
{
    if (function->origin == ORIGIN_USER) {
        reading->facts.awaits_in_library = reading->facts.awaits_work = false;
        return;
    }
    // gevent's monkey patching makes these two suspend a greenlet. Other code in their modules calls them
    // too.
    bool is_patched_signal = is_method(function, "queue", "get") || is_method(function, "threading", "wait");
    reading->facts.awaits_work |= is_patched_signal && !reading->facts.awaits_in_library;
    reading->facts.awaits_in_library |= !is_loop_machinery(function) && !is_in(function, "anyio.");
    bool awaits_signal =
        is_method(function, "asyncio.queues", "get") || is_method(function, "asyncio.locks", "wait") ||
        is_method(function, "trio._channel", "receive") || is_method(function, "trio._sync", "wait") ||
        is_method(function, "anyio.streams.memory", "receive");
    bool awaits_clients = is_method(function, "asyncio.base_events", "serve_forever") ||
                          is_method(function, "asyncio.selector_events", "sock_accept") ||
                          is_method(function, "gevent.baseserver", "serve_forever") ||
                          is_method(function, "gevent._socket3", "accept") ||
                          is_method(function, "trio._socket", "accept") ||
                          is_method(function, "trio._highlevel_serve_listeners", "serve_listeners");
    reading->facts.awaits_work |= awaits_clients || (awaits_signal && !reading->facts.awaits_in_library);
}

static void read_python(const struct result *result, const struct result_frame *frame,
                        struct reading *reading)
{
    const struct result_function *function = frame_function(result, frame);
    struct stack_facts *facts = &reading->facts;
    if (begins_helper_process(function))
        *reading = (struct reading){.facts.in_worker_process = true};
    reading->has_python = true;
    read_executor(function, reading);
    facts->takes_from_queue |=
        is_method(function, "queue", "get") || is_method(function, "multiprocessing.queues", "get");
    if (strcmp(function->module, "selectors") == 0) // only its caller says what it polls for
        return;
    facts->polls_event_loop = is_method(function, "asyncio.base_events", "_run_once") ||
                              is_method(function, "asyncio.runners", "run") ||
                              is_method(function, "trio._core._io_epoll", "get_events") ||
                              is_method(function, "gevent.hub", "run");
    facts->listens =
        is_method(function, "socketserver", "serve_forever") || is_method(function, "socket", "accept");
    read_task(result, frame, reading);
    if (reading->is_suspended)
        read_awaited(function, reading);
}

static void read_native(const struct result_function *function, struct reading *reading)
{
    // The frames before this marker only run the loop, so they say nothing about what the task waits for.
    if (function->kind == FRAME_MARKER && strcmp(function->name, MARKER_TASK) == 0)
        *reading = (struct reading){.in_loop = true, .is_suspended = true, .has_python = true};
    reading->in_loop |= begins_gevent_task(function);
    if (strcmp(function->name, "uv_run") == 0) {
        reading->in_loop = true;
        reading->facts.polls_event_loop = true;
    }
    if (strcmp(function->module, "_queue") == 0 || is_in(function, "_queue.")) {
        reading->facts.takes_from_queue = true;
        reading->facts.uses_simple_queue = true;
    }
}

static bool begins_work_for_caller(const struct result_function *function)
{
    return function->kind == FRAME_MARKER &&
           (strcmp(function->name, MARKER_PARALLEL) == 0 || strcmp(function->name, MARKER_JOB) == 0);
}

struct stack_facts stack_facts_find(struct stack_facts_cache *cache, const struct frame_expander *expander,
                                    stack_id stack)
{
    const struct result *result = expander->result;
    stack = frames_stored_stack(expander, stack);
    struct stack_facts *known = vec_slot(&cache->by_stack, stack);
    if (known->is_read)
        return *known;
    frames_expand(expander, stack, FRAMES_MIXED, &cache->frames);
    struct reading reading = {0};
    struct stack_facts *facts = &reading.facts;
    vec_each (frame, &cache->frames) {
        const struct result_function *function = frame_function(result, frame);
        bool is_python = function->kind == FRAME_PYTHON;
        bool is_users = function->origin == ORIGIN_USER;
        // The frames so far are those of the caller, and say nothing of what its worker is doing.
        if (begins_work_for_caller(function)) {
            struct result_frame caller = facts->has_user_code ? facts->work : facts->caller;
            reading = (struct reading){
                .facts = {.has_work = true, .is_for_caller = true, .caller = caller, .task = facts->task}};
        }
        if (is_python)
            read_python(result, frame, &reading);
        else
            read_native(function, &reading);
        // A comprehension counts as a line of the function around it.
        bool is_part_of_work = is_python && is_comprehension(function) &&
                               frame_function(result, &facts->work)->file == function->file;
        bool may_stand_in = is_python || (!reading.has_python && function->kind != FRAME_MARKER);
        if (is_part_of_work)
            facts->work.line = frame->line;
        else if (is_users || (!facts->has_user_code && may_stand_in))
            facts->work = *frame;
        facts->has_user_code |= is_users;
    }
    facts->has_work |= facts->has_user_code;
    facts->is_read = true;
    *known = *facts;
    return *known;
}

void stack_facts_cache_fini(struct stack_facts_cache *cache)
{
    vec_fini(&cache->by_stack);
    vec_fini(&cache->frames);
}

bool thread_is_main(const struct result *result, const struct stack_facts *facts, thread_id thread)
{
    return result_is_first_thread(result, thread) && !facts->in_worker_process;
}

// Whether the wait's object is of one of the types, which end in NULL.
static bool is_one_of(const struct result *result, const struct wait_event *wait, const char *const *types)
{
    while (*types && strcmp(*types, result->objects.at[wait->object].type) != 0)
        types++;
    return *types != NULL;
}

// A supervisor is a process that leaves a listening socket to its children, as a prefork server does. It is
// idle while it waits for signals, for its workers to end, or for a message from them. A wait for a peer, a
// file or one of its own threads is work. So is any wait inside an NVTX range, which an event's `context`
// shows.
static bool only_supervises(const struct result *result, const struct stack_facts *facts,
                            const struct wait_event *wait)
{
    if (!wait->is_supervisors || wait->event.context || *result->objects.at[wait->object].name)
        return false;
    if (wait->kind != WAIT_LOCK)
        return wait->kind == WAIT_IO;
    return is_one_of(result, wait, (const char *const[]){"child process", NULL}) ||
           (!wait->releaser && !wait_is_exclusion(result, facts, wait));
}

bool wait_is_idle(const struct result *result, const struct stack_facts *facts, const struct wait_event *wait)
{
    static const char *const signals[] = {"Condition", "Event", "condition variable", NULL};
    if (wait->kind == WAIT_GIL)
        return false;
    if (wait->is_for_clients || only_supervises(result, facts, wait))
        return true;
    if (wait->kind == WAIT_IO && (facts->polls_event_loop || facts->listens))
        return true;
    return !wait->event.context && !thread_is_main(result, facts, wait->event.thread) &&
           (!facts->has_work || facts->takes_from_queue || is_one_of(result, wait, signals));
}

bool task_wait_is_idle(const struct result *result, const struct stack_facts *facts,
                       const struct task_wait_event *wait)
{
    for (context_id id = (context_id)wait->event.context; id; id = result->contexts.at[id].parent)
        if (owner_is_task(result->contexts.at[id].owner))
            return false;
    bool awaits_work = facts->awaits_work || (wait->is_for_work && !facts->awaits_in_library);
    return wait->kind == TASK_WAIT_AWAIT && (awaits_work || !facts->has_user_code);
}

bool wait_idles_indefinitely(const struct result *result, const struct stack_facts *facts,
                             const struct wait_event *wait)
{
    bool is_own_progress = facts->polls_event_loop && thread_is_main(result, facts, wait->event.thread) &&
                           !wait->is_for_clients && !wait->is_supervisors;
    return !is_own_progress && wait_is_idle(result, facts, wait);
}

bool wait_is_exclusion(const struct result *result, const struct stack_facts *facts,
                       const struct wait_event *wait)
{
    static const char *const locks[] = {"Lock",
                                        "RLock",
                                        "mutex",
                                        "rwlock",
                                        "multiprocessing.Lock",
                                        "multiprocessing.RLock",
                                        "GIL of a subinterpreter",
                                        NULL};
    return !facts->takes_from_queue && is_one_of(result, wait, locks);
}

bool wait_is_join(const struct result *result, const struct wait_event *wait)
{
    return is_one_of(result, wait, (const char *const[]){"Thread", "Thread start", "child process", NULL});
}

bool wait_may_be_exclusion(const struct result *result, const struct wait_event *wait)
{
    return is_one_of(result, wait,
                     (const char *const[]){"Semaphore", "semaphore", "named semaphore", "futex",
                                           "multiprocessing.Semaphore", "multiprocessing.BoundedSemaphore",
                                           NULL});
}
