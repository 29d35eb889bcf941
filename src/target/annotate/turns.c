#include "target/annotate/turns.h"

#include "target/annotate/tasks.h"

struct turns {
    PyObject ob_base;
    PyObject *inner; // the iterator, or the value that is ready
    nvtxRangeId_t range;
};

// Each turn takes room on the C stack, where a program's own generators take little or none. Those that
// begin inside this many others are therefore left to Python.
enum { MOST_NESTED = 256, LEAST_BYTES_OF_A_TURN = 256 };

static _Thread_local int running_turns;
static _Thread_local uintptr_t outermost_turn_at;

// Turns that run in other greenlets are counted too, but take no room.
static bool is_nested_too_deeply(void)
{
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    return running_turns >= MOST_NESTED &&
           here + (uintptr_t)MOST_NESTED * LEAST_BYTES_OF_A_TURN < outermost_turn_at;
}

// The range keeps its duration, but holds no samples.
static PyObject *leave_to_python(PyObject *inner, nvtxRangeId_t range)
{
    if (collector && range) {
        collector->resume(range);
        collector->suspend(range);
    }
    if (collector && COLLECTOR_HAS(collector, note_deep_nesting))
        collector->note_deep_nesting();
    return Py_NewRef(inner);
}

// What the decorator's frames take of the recursion limit during one turn.
static int depth_to_lend(void)
{
    enum { OWN_DEPTH = 3 }; // the wrapper's frame, and up to Python 3.11 two calls of C methods
    // Generators inside the last followed turn get no Turns object, so that turn also makes up for their
    // decorators' frames, which are at most every second frame.
    int limit = Py_GetRecursionLimit();
    return running_turns == MOST_NESTED && limit < INT_MAX / 4 ? OWN_DEPTH + limit : OWN_DEPTH;
}

static PyObject *wrap(PyTypeObject *type, PyObject *inner, nvtxRangeId_t range)
{
    struct turns *self = (struct turns *)type->tp_alloc(type, 0);
    if (self) {
        self->inner = Py_NewRef(inner);
        self->range = range;
    }
    return (PyObject *)self;
}

static PyObject *turns_new(PyTypeObject *type, PyObject *args, UNUSED PyObject *keywords)
{
    PyObject *inner;
    unsigned long long range;
    if (!PyArg_ParseTuple(args, "OK", &inner, &range))
        return NULL;
    return is_nested_too_deeply() ? leave_to_python(inner, range) : wrap(type, inner, range);
}

static int traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct turns *)self)->inner);
    return 0;
}

static void turns_free(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    Py_XDECREF(((struct turns *)self)->inner);
    Py_TYPE(self)->tp_free(self);
}

// Runs the generator once, by calling `method` on it. Without `method` it asks for the next value.
static PyObject *take_turn(PyObject *object, const char *method, PyObject *args)
{
    const struct turns *self = (struct turns *)object;
    OWNED *bound = method ? PyObject_GetAttrString(self->inner, method) : NULL;
    if (method && !bound)
        return NULL;
    if (collector && self->range) {
        tasks_announce();
        collector->resume(self->range);
    }
    if (running_turns++ == 0)
        outermost_turn_at = (uintptr_t)__builtin_frame_address(0);
    int lent_depth = depth_to_lend();
    turns_lend_depth(lent_depth);
    PyObject *result;
    if (bound)
        result = PyObject_Call(bound, args, NULL);
    else if (PyIter_Check(self->inner))
        result = Py_TYPE(self->inner)->tp_iternext(self->inner);
    else
        result = PyObject_CallMethod(self->inner, "send", "O", Py_None);
    turns_lend_depth(-lent_depth);
    running_turns--;
    if (collector && self->range)
        collector->suspend(self->range);
    return result;
}

// Forwards attributes such as cr_await, for tools that follow a chain of awaits.
static PyObject *get_attribute(PyObject *self, PyObject *name)
{
    PyObject *own = PyObject_GenericGetAttr(self, name);
    if (own || !PyErr_ExceptionMatches(PyExc_AttributeError))
        return own;
    PyErr_Clear();
    return PyObject_GetAttr(((struct turns *)self)->inner, name);
}

static PyObject *next_turn(PyObject *self)
{
    return take_turn(self, NULL, NULL);
}

static PyObject *send_in(PyObject *self, PyObject *args)
{
    return take_turn(self, "send", args);
}

static PyObject *throw_in(PyObject *self, PyObject *args)
{
    return take_turn(self, "throw", args);
}

static PyObject *close_inner(PyObject *self, PyObject *args)
{
    return take_turn(self, "close", args);
}

static PyObject *give_value(PyObject *self)
{
    OWNED *stop = PyObject_CallOneArg(PyExc_StopIteration, ((struct turns *)self)->inner);
    if (stop)
        PyErr_SetObject(PyExc_StopIteration, stop);
    return NULL;
}

#define AWAITABLE \
    .tp_basicsize = sizeof(struct turns), .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, \
    .tp_traverse = traverse, .tp_dealloc = turns_free, .tp_iter = PyObject_SelfIter, \
    .tp_as_async = &(PyAsyncMethods) \
    { \
        .am_await = PyObject_SelfIter \
    }

static PyTypeObject turns_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait._annotate.Turns",
    AWAITABLE,
    .tp_new = turns_new,
    .tp_getattro = get_attribute,
    .tp_iternext = next_turn,
    .tp_methods = (PyMethodDef[]){{"send", send_in, METH_VARARGS, NULL},
                                  {"throw", throw_in, METH_VARARGS, NULL},
                                  {"close", close_inner, METH_VARARGS, NULL},
                                  {0}},
};

static PyTypeObject ready_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait._annotate.Ready", AWAITABLE,
                                  .tp_iternext = give_value};

PyObject *turns_ready(PyObject *value)
{
    return wrap(&ready_type, value, 0);
}

bool turns_add_to(PyObject *module)
{
    return PyType_Ready(&ready_type) == 0 && PyModule_AddType(module, &turns_type) == 0;
}
