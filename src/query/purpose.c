#include "query/purpose.h"

#include "base/numbers.h"
#include "base/text.h"

// Before Python 3.11 a method's name lacks its class.
static bool is_method(const struct profile_function *function, const char *module, const char *name)
{
    const char *dot = strrchr(function->name, '.');
    return strcmp(dot ? dot + 1 : function->name, name) == 0 && strcmp(function->module, module) == 0;
}

static bool is_comprehension(const struct profile_function *function)
{
    return text_ends_with(function->name, "comp>") || text_ends_with(function->name, "<genexpr>");
}

static void read_python(const struct profile *profile, const struct profile_frame *frame, bool *in_loop,
                        struct purpose *purpose)
{
    const struct profile_function *function = frame_function(profile, frame);
    if (is_method(function, "multiprocessing.process", "_bootstrap")) {
        *purpose = (struct purpose){.in_worker_process = true};
        *in_loop = false;
    }
    bool is_loops =
        text_starts_with(function->module, "asyncio.") || text_starts_with(function->module, "uvloop");
    bool is_selectors = strcmp(function->module, "selectors") == 0;
    purpose->polls_event_loop = is_selectors ? purpose->polls_event_loop
                                             : is_method(function, "asyncio.base_events", "_run_once") ||
                                                   is_method(function, "asyncio.runners", "run");
    purpose->listens = is_selectors ? purpose->listens
                                    : is_method(function, "socketserver", "serve_forever") ||
                                          is_method(function, "socket", "accept");
    purpose->takes_from_queue |=
        is_method(function, "queue", "get") || is_method(function, "multiprocessing.queues", "get");
    bool is_better =
        !purpose->task.function ||
        (function->origin == ORIGIN_USER && frame_function(profile, &purpose->task)->origin != ORIGIN_USER);
    if (*in_loop && !is_loops && !is_selectors && is_better)
        purpose->task = *frame;
    *in_loop |= is_loops;
}

struct purpose purposes_find(struct purposes *purposes, const struct frame_expander *expander, uint32_t stack)
{
    const struct profile *profile = expander->profile;
    struct purpose *purpose = vec_slot(&purposes->by_stack, stack = frames_stored_stack(expander, stack));
    if (purpose->is_read)
        return *purpose;
    frames_expand(expander, stack, FRAMES_MIXED, &purposes->frames);
    bool in_loop = false, has_python = false;
    vec_each (frame, &purposes->frames) {
        const struct profile_function *function = frame_function(profile, frame);
        bool is_python = function->kind == FRAME_PYTHON, is_users = function->origin == ORIGIN_USER;
        if (is_python)
            read_python(profile, frame, &in_loop, purpose);
        if (is_python && is_comprehension(function) &&
            frame_function(profile, &purpose->work)->file == function->file)
            purpose->work.line = frame->line;
        else if (is_users ||
                 (!purpose->has_user_code && (is_python || (!has_python && function->kind != FRAME_MARKER))))
            purpose->work = *frame;
        has_python |= is_python;
        purpose->has_user_code |= is_users;
        purpose->uses_simple_queue |= text_starts_with(function->module, "_queue.");
    }
    purpose->takes_from_queue |= purpose->uses_simple_queue;
    purpose->is_read = true;
    return *purpose;
}

void purposes_fini(struct purposes *purposes)
{
    vec_fini(&purposes->by_stack);
    vec_fini(&purposes->frames);
}

bool purpose_is_main(const struct profile *profile, const struct purpose *purpose, int64_t thread)
{
    return profile_is_first_thread(profile, thread) && !purpose->in_worker_process;
}

static bool is_one_of(const struct profile *profile, const struct wait_event *wait, const char *const *types)
{
    while (*types && strcmp(*types, profile->objects.at[wait->object].type) != 0)
        types++;
    return *types != NULL;
}

bool purpose_is_idle(const struct profile *profile, const struct purpose *purpose,
                     const struct wait_event *wait)
{
    static const char *const signals[] = {"Condition", "Event", "condition variable", NULL};
    if (wait->kind == WAIT_GIL)
        return false;
    if (wait->kind == WAIT_IO && (purpose->polls_event_loop || purpose->listens))
        return true;
    return !wait->event.context && !purpose_is_main(profile, purpose, wait->event.thread) &&
           (!purpose->has_user_code || purpose->takes_from_queue || is_one_of(profile, wait, signals));
}

bool purpose_is_exclusion(const struct profile *profile, const struct purpose *purpose,
                          const struct wait_event *wait)
{
    static const char *const locks[] = {"Lock", "mutex", "rwlock", "multiprocessing.Lock", NULL};
    return !purpose->takes_from_queue && is_one_of(profile, wait, locks);
}

bool purpose_is_join(const struct profile *profile, const struct wait_event *wait)
{
    return is_one_of(profile, wait, (const char *const[]){"Thread", "child process", NULL});
}
