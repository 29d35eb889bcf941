#include "analysis/engine/purpose.h"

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

struct reading {
    struct purpose purpose;
    bool in_loop, in_executor, has_python;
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
    reading->purpose.has_work |=
        is_method(function, "concurrent.futures.thread", "run") || (reading->in_executor && !is_machinery);
    reading->in_executor |= is_method(function, "multiprocessing.pool", "worker") ||
                            is_method(function, "concurrent.futures.process", "_process_worker");
}

static void read_python(const struct result *result, const struct result_frame *frame,
                        struct reading *reading)
{
    const struct result_function *function = frame_function(result, frame);
    struct purpose *purpose = &reading->purpose;
    if (begins_helper_process(function))
        *reading = (struct reading){.purpose.in_worker_process = true};
    reading->has_python = true;
    read_executor(function, reading);
    purpose->takes_from_queue |=
        is_method(function, "queue", "get") || is_method(function, "multiprocessing.queues", "get");
    if (strcmp(function->module, "selectors") == 0) // its caller knows what for
        return;
    purpose->polls_event_loop = is_method(function, "asyncio.base_events", "_run_once") ||
                                is_method(function, "asyncio.runners", "run") ||
                                is_method(function, "gevent.hub", "run");
    purpose->listens =
        is_method(function, "socketserver", "serve_forever") || is_method(function, "socket", "accept");
    bool is_loop_machinery = is_in(function, "asyncio.") || is_in(function, "uvloop");
    bool is_better =
        !purpose->task.function ||
        (function->origin == ORIGIN_USER && frame_function(result, &purpose->task)->origin != ORIGIN_USER);
    if (reading->in_loop && !is_loop_machinery && is_better)
        purpose->task = *frame;
    reading->in_loop |= is_loop_machinery;
}

static void read_native(const struct result_function *function, struct reading *reading)
{
    if (strcmp(function->name, "uv_run") == 0)
        reading->in_loop = reading->purpose.polls_event_loop = true;
    if (is_in(function, "_queue."))
        reading->purpose.takes_from_queue = reading->purpose.uses_simple_queue = true;
}

struct purpose purposes_find(struct purposes *purposes, const struct frame_expander *expander, uint32_t stack)
{
    const struct result *result = expander->result;
    stack = frames_stored_stack(expander, stack);
    struct purpose *known = vec_slot(&purposes->by_stack, stack);
    if (known->is_read)
        return *known;
    frames_expand(expander, stack, FRAMES_MIXED, &purposes->frames);
    struct reading reading = {0};
    struct purpose *purpose = &reading.purpose;
    vec_each (frame, &purposes->frames) {
        const struct result_function *function = frame_function(result, frame);
        bool is_python = function->kind == FRAME_PYTHON, is_users = function->origin == ORIGIN_USER;
        if (is_python)
            read_python(result, frame, &reading);
        else
            read_native(function, &reading);
        if (is_python && is_comprehension(function) &&
            frame_function(result, &purpose->work)->file == function->file)
            purpose->work.line = frame->line;
        else if (is_users || (!purpose->has_user_code &&
                              (is_python || (!reading.has_python && function->kind != FRAME_MARKER))))
            purpose->work = *frame;
        purpose->has_user_code |= is_users;
    }
    purpose->has_work |= purpose->has_user_code;
    purpose->is_read = true;
    *known = *purpose;
    return *known;
}

void purposes_fini(struct purposes *purposes)
{
    vec_fini(&purposes->by_stack);
    vec_fini(&purposes->frames);
}

bool purpose_is_main(const struct result *result, const struct purpose *purpose, int64_t thread)
{
    return result_is_first_thread(result, thread) && !purpose->in_worker_process;
}

static bool is_one_of(const struct result *result, const struct wait_event *wait, const char *const *types)
{
    while (*types && strcmp(*types, result->objects.at[wait->object].type) != 0)
        types++;
    return *types != NULL;
}

// A supervisor waits for signals, for its workers to end, or for a word from them. A wait for a peer, a file
// or one of its own threads is work.
static bool only_supervises(const struct result *result, const struct purpose *purpose,
                            const struct wait_event *wait)
{
    if (!wait->is_supervisors || wait->event.context || *result->objects.at[wait->object].name)
        return false;
    if (wait->kind != WAIT_LOCK)
        return wait->kind == WAIT_IO;
    return is_one_of(result, wait, (const char *const[]){"child process", NULL}) ||
           (!wait->releaser && !purpose_is_exclusion(result, purpose, wait));
}

bool purpose_is_idle(const struct result *result, const struct purpose *purpose,
                     const struct wait_event *wait)
{
    static const char *const signals[] = {"Condition", "Event", "condition variable", NULL};
    if (wait->kind == WAIT_GIL)
        return false;
    if (wait->is_for_clients || only_supervises(result, purpose, wait))
        return true;
    if (wait->kind == WAIT_IO && (purpose->polls_event_loop || purpose->listens))
        return true;
    return !wait->event.context && !purpose_is_main(result, purpose, wait->event.thread) &&
           (!purpose->has_work || purpose->takes_from_queue || is_one_of(result, wait, signals));
}

bool purpose_is_parked(const struct result *result, const struct purpose *purpose,
                       const struct wait_event *wait)
{
    bool is_own_progress = purpose->polls_event_loop &&
                           purpose_is_main(result, purpose, wait->event.thread) && !wait->is_for_clients &&
                           !wait->is_supervisors;
    return !is_own_progress && purpose_is_idle(result, purpose, wait);
}

bool purpose_is_exclusion(const struct result *result, const struct purpose *purpose,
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
    return !purpose->takes_from_queue && is_one_of(result, wait, locks);
}

bool purpose_is_join(const struct result *result, const struct wait_event *wait)
{
    return is_one_of(result, wait, (const char *const[]){"Thread", "Thread start", "child process", NULL});
}

bool purpose_may_be_exclusion(const struct result *result, const struct wait_event *wait)
{
    return is_one_of(result, wait,
                     (const char *const[]){"Semaphore", "semaphore", "named semaphore", "futex",
                                           "multiprocessing.Semaphore", "multiprocessing.BoundedSemaphore",
                                           NULL});
}
