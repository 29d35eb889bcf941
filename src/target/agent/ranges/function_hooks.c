#include "target/agent/ranges/function_hooks.h"

#include <string.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/thread.h"
#include "target/agent/core/ticks.h"
#include "target/agent/python/greenlets.h"
#include "target/agent/ranges/child_tasks.h"
#include "target/agent/ranges/labels.h"

enum { MOST_TARGETS = 256, RESUMABLE = PYTHON_GENERATOR | PYTHON_COROUTINE | PYTHON_ASYNC_GENERATOR };

struct target {
    python_object *_Atomic code;
    const char *bytecode;  // up to 3.10
    uint64_t domain, name; // the hashes that stand for the module's and the function's names in records
    long flags;
};

static struct target targets[MOST_TARGETS];
static _Atomic size_t target_count;

static inline const struct target *find(const void *code)
{
    for (size_t i = 0, count = MIN(target_count, MOST_TARGETS); i < count; i++)
        if (targets[i].code == code)
            return &targets[i];
    return NULL;
}

static uint64_t range_of(const void *frame)
{
    return wire_range_of_frame((uint64_t)frame);
}

// An ordinary call is pushed on and popped off the thread's stack of ranges. A generator is followed "by
// frame" instead: its range is resumed and suspended by its id. Greenlets end calls in any order, so once
// they are there every call is followed by frame.
static atomic_bool has_greenlets;
static _Thread_local uint64_t calls_by_frame;

void function_hooks_expect_greenlets(void)
{
    has_greenlets = true;
}

static bool goes_by_frame(const struct target *target)
{
    return target->flags & RESUMABLE || has_greenlets;
}

// What the running greenlet goes by, or 0 in the main one.
static uint64_t running_greenlet(void)
{
    const struct cpython_runtime *python = python_runtime();
    if (!greenlets_running() || !python)
        return 0;
    const unsigned char *(*own_thread_state)(void) =
        (void *)python->symbols.address[CPYTHON_OWN_THREAD_STATE];
    const unsigned char *state = own_thread_state();
    return greenlets_running_task(state ? cpython_word_in(state, python->offsets.thread_context) : 0);
}

static void begin_run(const struct target *target, const void *frame, bool first)
{
    struct range_event event = {
        .label =
            labels_intern(&(struct wire_label){.domain = target->domain, .registered = target->name}, NULL)};
    uint64_t greenlet = has_greenlets && !(target->flags & RESUMABLE) ? running_greenlet() : 0;
    if (greenlet) {
        calls_by_frame++;
        range_stream_send(WIRE_START, range_of(frame), &event);
        range_stream_send(WIRE_BIND, range_of(frame), &(struct range_event){.value = greenlet});
    } else if (goes_by_frame(target)) {
        calls_by_frame += !(target->flags & RESUMABLE);
        event.value = (first ? WIRE_FIRST_RUN : 0) | (target->flags & PYTHON_COROUTINE ? WIRE_AWAITED : 0);
        range_stream_send(WIRE_RESUME, range_of(frame), &event);
        if (target->flags & PYTHON_COROUTINE)
            child_tasks_watch();
    } else {
        range_stream_push(target->domain, &event, ticks_now());
    }
}

static void end_run(const struct target *target, const void *frame, bool last)
{
    bool by_frame = target->flags & RESUMABLE || calls_by_frame;
    calls_by_frame -= by_frame && !(target->flags & RESUMABLE);
    if (by_frame)
        range_stream_send(last ? WIRE_RETURN : WIRE_SUSPEND, range_of(frame), NULL);
    else
        range_stream_pop(target->domain);
}

// Up to 3.11, the agent installs a frame evaluator (PEP 523).

enum { RETURN_VALUE = 83, OWNED_BY_GENERATOR = 1, STACK_MARGIN = 1 << 20 };

typedef python_object *evaluator(void *thread_state, unsigned char *frame, int throwing);
static evaluator *their_evaluator;
static void *interpreter;
static evaluator *(*get_evaluator)(void *interpreter);
static void (*set_evaluator)(void *interpreter, evaluator *);
static struct cpython_runtime runtime;

static bool has_returned(const struct target *target, const unsigned char *frame)
{
    uint32_t at = runtime.offsets.frame_instruction;
    if (cpython_has_trait(runtime.minor, CPYTHON_EVALUATES_INTERPRETER_FRAMES))
        return *(const unsigned char *)cpython_word_in(frame, at) == RETURN_VALUE;
    int32_t index = cpython_int_in(frame, at);
    if (index < 0 || !target->bytecode)
        return true;
    int32_t offset = cpython_has_trait(runtime.minor, CPYTHON_COUNTS_INSTRUCTIONS) ? 2 * index : index;
    return target->bytecode[offset] == RETURN_VALUE;
}

static python_object *evaluate(void *thread_state, unsigned char *frame, int throwing);

// With an evaluator in place, 3.11 uses the C stack for calls that otherwise take none. A recursion
// that would overflow it goes on without us.
static python_object *evaluate_in_little_room(void *thread_state, unsigned char *frame, int throwing)
{
    bool is_ours = get_evaluator(interpreter) == evaluate;
    if (is_ours)
        set_evaluator(interpreter, their_evaluator);
    channel_count_warning(WIRE_CALLS_MISSED);
    python_object *result = their_evaluator(thread_state, frame, throwing);
    if (is_ours && get_evaluator(interpreter) == their_evaluator)
        set_evaluator(interpreter, evaluate);
    return result;
}

static bool has_little_room(void)
{
    const struct agent_thread *self = this_thread;
    uint64_t here = (uint64_t)__builtin_frame_address(0);
    return self && here > self->stack_low &&
           here - self->stack_low < MIN(STACK_MARGIN, (self->stack_high - self->stack_low) / 2);
}

// On 3.8 the arguments are the frame and the flag, so they are passed on as they came.
static inline python_object *evaluate_frame(const unsigned char *frame, void *first, unsigned char *second,
                                            int third)
{
    const struct target *target = find((const void *)cpython_word_in(frame, runtime.offsets.frame_code));
    // On 3.11 a first, short run only makes the generator.
    if (!target || (cpython_has_trait(runtime.minor, CPYTHON_EVALUATES_INTERPRETER_FRAMES) &&
                    target->flags & RESUMABLE && frame[runtime.offsets.frame_owner] != OWNED_BY_GENERATOR))
        return their_evaluator(first, second, third);
    begin_run(target, frame, false);
    python_object *result = their_evaluator(first, second, third);
    end_run(target, frame, !result || !(target->flags & RESUMABLE) || has_returned(target, frame));
    return result;
}

static python_object *evaluate(void *thread_state, unsigned char *frame, int throwing)
{
    if (cpython_has_trait(runtime.minor, CPYTHON_EVALUATES_INTERPRETER_FRAMES) && has_little_room())
        return evaluate_in_little_room(thread_state, frame, throwing);
    bool frame_comes_first = cpython_has_trait(runtime.minor, CPYTHON_HAS_TWO_ARGUMENT_EVALUATOR);
    return evaluate_frame(frame_comes_first ? thread_state : frame, thread_state, frame, throwing);
}

// 3.8 has no function that sets the evaluator, and that member's place in the interpreter differs between
// releases. So the member is found by its value.
static bool replace_member(void)
{
    enum { MEMBERS = 256 }; // fewer than an interpreter has
    evaluator *usual = python_api_symbol("_PyEval_EvalFrameDefault");
    for (evaluator **member = interpreter; usual && member < (evaluator **)interpreter + MEMBERS; member++) {
        if (*member == usual) {
            their_evaluator = usual;
            *member = evaluate;
            return true;
        }
    }
    return false;
}

static void *interpreter_of(const void *thread_state)
{
    return (void *)cpython_word_in(thread_state, python_runtime()->offsets.thread_interpreter);
}

// Each interpreter has an evaluator of its own, and only one of them gets ours.
static bool install_frame_evaluator(void)
{
    void *current = interpreter_of(api.PyThreadState_Get());
    if (their_evaluator)
        return current == interpreter;
    if (current != interpreter_of(api.PyGILState_GetThisThreadState()))
        return false;
    runtime = *python_runtime();
    interpreter = current;
    if (cpython_has_trait(runtime.minor, CPYTHON_HAS_TWO_ARGUMENT_EVALUATOR))
        return replace_member();
    get_evaluator = python_api_symbol("_PyInterpreterState_GetEvalFrameFunc");
    set_evaluator = python_api_symbol("_PyInterpreterState_SetEvalFrameFunc");
    if (!get_evaluator || !set_evaluator)
        return false;
    their_evaluator = get_evaluator(interpreter);
    set_evaluator(interpreter, evaluate);
    return true;
}

// From 3.12, the agent is a tool of sys.monitoring.

enum monitored { START = 1, RESUME = 2, RETURN = 4, YIELD = 8, UNWIND = 16, THROW = 32 };

static python_object *on_event(python_object *kind, python_object *const *arguments, ssize_t count)
{
    const struct target *target = count > 0 ? find(arguments[0]) : NULL;
    if (target) {
        long event = api.PyLong_AsLong(kind);
        const void *frame = goes_by_frame(target) ? api.PyEval_GetFrame() : NULL;
        if (event & (START | RESUME | THROW))
            begin_run(target, frame, event == START);
        else
            end_run(target, frame, event != YIELD);
    }
    return api.Py_BuildValue("");
}

static bool succeeded(python_object *result)
{
    if (!result)
        api.PyErr_Clear();
    api.Py_DecRef(result);
    return result != NULL;
}

static long event_number(python_object *monitoring, const char *name)
{
    SCOPED(drop_object) python_object *events = python_api_attribute(monitoring, "events");
    SCOPED(drop_object) python_object *number = python_api_attribute(events, name);
    return number ? api.PyLong_AsLong(number) : 0;
}

// Returns the tool's id, or -1. Ids 3 and 4 are the ones that CPython names for no purpose.
static int register_monitoring_tool(python_object *monitoring, long *local_events)
{
    static const struct python_method method = {"plait_range_function", on_event, PYTHON_FAST_CALL, NULL};
    static const struct {
        const char *name;
        enum monitored kind;
    } events[] = {{"PY_START", START}, {"PY_RESUME", RESUME}, {"PY_RETURN", RETURN},
                  {"PY_YIELD", YIELD}, {"PY_UNWIND", UNWIND}, {"PY_THROW", THROW}};
    int tool = 4;
    while (tool >= 3 && !succeeded(api.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "plait")))
        tool--;
    long global_events = 0;
    bool ready = tool >= 3;
    for (size_t i = 0; ready && i < COUNT_OF(events); i++) {
        long number = event_number(monitoring, events[i].name);
        SCOPED(drop_object) python_object *kind = api.Py_BuildValue("i", events[i].kind);
        ready = succeeded(api.PyObject_CallMethod(monitoring, "register_callback", "ilN", tool, number,
                                                  api.PyCFunction_NewEx(&method, kind, NULL)));
        *(events[i].kind & (UNWIND | THROW) ? &global_events : local_events) |= number;
    }
    return ready && succeeded(api.PyObject_CallMethod(monitoring, "set_events", "il", tool, global_events))
               ? tool
               : -1;
}

static bool monitor(python_object *code)
{
    static int tool;
    static long local_events;
    python_object *monitoring = api.PySys_GetObject("monitoring");
    if (monitoring && !tool)
        tool = register_monitoring_tool(monitoring, &local_events);
    return monitoring && tool > 0 &&
           succeeded(
               api.PyObject_CallMethod(monitoring, "set_local_events", "iOl", tool, code, local_events));
}

bool function_hooks_add(python_object *code, long flags, const char *module, const char *name)
{
    if (find(code))
        return true;
    size_t index = target_count++;
    if (index >= MOST_TARGETS) {
        channel_count_warning(WIRE_CALLS_MISSED);
        return false;
    }
    uint32_t minor = python_runtime()->minor;
    python_object *bytecode =
        cpython_has_trait(minor, CPYTHON_HAS_FRAME_OBJECTS) ? python_api_attribute(code, "co_code") : NULL;
    targets[index].bytecode = bytecode ? api.PyBytes_AsString(bytecode) : NULL;
    targets[index].domain = labels_register(module);
    targets[index].name = labels_register(name);
    targets[index].flags = flags;
    api.Py_IncRef(code);
    targets[index].code = code;
    bool hooked =
        cpython_has_trait(minor, CPYTHON_HAS_MONITORING) ? monitor(code) : install_frame_evaluator();
    if (!hooked)
        channel_count_warning(WIRE_CALLS_MISSED);
    return hooked;
}
