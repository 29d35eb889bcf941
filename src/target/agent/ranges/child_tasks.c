#include "target/agent/ranges/child_tasks.h"

#include <errno.h>

#include "common/base/cleanup.h"
#include "common/cpython/own_frames.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/thread.h"
#include "target/agent/python/python_hooks.h"

static bool is_watching_thread(void)
{
    return this_thread && this_thread->ranges.has_tasks && channel_is_open();
}

// `copy` has been made of the current Context.
static void report_copy(const python_object *copy)
{
    int target_errno = errno;
    range_stream_send(WIRE_INHERIT, (uint64_t)copy,
                      &(struct range_event){.value = python_hooks_running_task()});
    errno = target_errno;
}

// A Context can end on any thread, even one that the agent does not know. So its record names the process.

static void *_Atomic their_destructor;

static void destroy_context(python_object *context)
{
    struct wire_range end = {.action = WIRE_CONTEXT_END, .id = (uint64_t)context, .tid = agent.pid};
    if (!channel_send_blocking(WIRE_RANGE, &end, sizeof end, NULL, 0) && channel_is_open())
        channel_shared()->lost_ranges++;
    ((void (*)(python_object *))their_destructor)(context);
}

// contextvars.copy_context serves trio's tasks, and asyncio's if they are written in Python.

static any_method copy_context;
static struct method_hook copy_hook = {.ours = copy_context};

// An event loop also copies the Context for each callback. A callback is no child: that of a connection, for
// example, goes on to serve whoever uses the connection next.
static bool is_for_callback(void)
{
    struct cpython_function caller;
    return cpython_own_function(python_runtime(), (uint64_t)api.PyThreadState_Get(), 0, &caller) &&
           cpython_function_is_in(&caller, "/asyncio/events.py");
}

static python_object *copy_context(python_object *module, void *second, void *third, void *fourth,
                                   void *fifth)
{
    python_object *copy = copy_hook.theirs(module, second, third, fourth, fifth);
    if (copy && is_watching_thread() && !is_for_callback())
        report_copy(copy);
    return copy;
}

// _asyncio.Task makes the copy itself, in its __init__.

typedef int initializer(python_object *task, python_object *arguments, python_object *keywords);
typedef int visitor(python_object *member, void *found);
typedef int traverser(python_object *object, visitor *visit, void *found);
static void *_Atomic their_initializer;

static uint64_t type_of(const python_object *object)
{
    return cpython_word_in((const unsigned char *)object, python_runtime()->offsets.object_type);
}

static int keep_if_context(python_object *member, void *found)
{
    bool is_context = type_of(member) == python_hooks_objects.context_type;
    if (is_context)
        *(python_object **)found = member;
    return is_context;
}

// A new task refers to no other Context, and this finds it without knowing the task's layout.
static python_object *context_of_new_task(python_object *task)
{
    traverser *traverse =
        *(traverser **)cpython_slot_address(python_runtime(), type_of(task), CPYTHON_SLOT_TRAVERSE);
    python_object *context = NULL;
    if (traverse)
        traverse(task, keep_if_context, (void *)&context);
    return context;
}

// An eager task takes its first step inside __init__, so its Context must be reported before. It is made
// here, just as __init__ would make it.
static int initialize_eager_task(python_object *task, python_object *arguments, python_object *keywords)
{
    SCOPED(drop_object) python_object *context = api.PyContext_CopyCurrent();
    SCOPED(drop_object) python_object *with_context = context ? api.PyDict_Copy(keywords) : NULL;
    if (!with_context || api.PyDict_SetItemString(with_context, "context", context) != 0)
        return -1;
    report_copy(context);
    return ((initializer *)their_initializer)(task, arguments, with_context);
}

// NULL if it is missing or None.
static python_object *find_keyword(python_object *keywords, const char *name)
{
    python_object *value = keywords ? api.PyDict_GetItemString(keywords, name) : NULL;
    return (uint64_t)value == python_hooks_objects.none ? NULL : value;
}

static int initialize_task(python_object *task, python_object *arguments, python_object *keywords)
{
    initializer *theirs = their_initializer;
    if (!is_watching_thread() || find_keyword(keywords, "context"))
        return theirs(task, arguments, keywords);
    if (find_keyword(keywords, "eager_start"))
        return initialize_eager_task(task, arguments, keywords);
    int status = theirs(task, arguments, keywords);
    const python_object *context = status == 0 ? context_of_new_task(task) : NULL;
    if (context)
        report_copy(context);
    return status;
}

static bool is_imported(const char *module)
{
    python_object *modules = api.PySys_GetObject("modules");
    return modules && api.PyDict_GetItemString(modules, module);
}

// Whether the caller is the one that is to put in a module's hook. A module gets one try, once it is there.
static bool is_turn_of(const char *module, atomic_bool *was_tried)
{
    return !*was_tried && is_imported(module) && !atomic_exchange(was_tried, true);
}

// No copy may be reported before the ends of Contexts are.
static bool hook_ends_of_contexts(void)
{
    return their_destructor ||
           python_hooks_put_before_slot(python_hooks_objects.context_type, CPYTHON_SLOT_DEALLOC,
                                        destroy_context, &their_destructor);
}

static void put_hooks_in(void)
{
    static atomic_bool has_tried_contextvars, has_tried_asyncio;
    if (!python_hooks_are_possible() || !hook_ends_of_contexts())
        return;
    if (is_turn_of("_contextvars", &has_tried_contextvars))
        python_hooks_put_before_function("_contextvars", "copy_context", &copy_hook);
    if (is_turn_of("_asyncio", &has_tried_asyncio)) {
        uint64_t task_type = python_hooks_find_type("_asyncio", "Task", "_asyncio.Task");
        if (task_type)
            python_hooks_put_before_slot(task_type, CPYTHON_SLOT_INIT, initialize_task, &their_initializer);
    }
}

void child_tasks_watch(void)
{
    if (!this_thread || !channel_is_open())
        return;
    int target_errno = errno;
    this_thread->ranges.has_tasks = true;
    put_hooks_in();
    errno = target_errno;
}
