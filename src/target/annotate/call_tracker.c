#include "target/annotate/call_tracker.h"

#include <frameobject.h>

#include "target/annotate/event.h"

enum { CACHE_BITS = 10 };

struct cached_name {
    const void *key; // a code object, which is held, or the name of a C function
    int offset;      // -1 for the latter
    PyObject *name;  // a registered string
};

struct tracker {
    PyObject ob_base;
    struct tracking *tracking;
    PyThreadState *thread;
    _Atomic long depth;
    _Atomic long tool; // of sys.monitoring; 0 if it is the thread's profile function
    Py_tracefunc earlier_function;
    PyObject *earlier_object;
    struct cached_name cache[1 << CACHE_BITS];
};

static PyTypeObject tracker_type;

static void forget(struct cached_name *cached)
{
    if (cached->key && cached->offset >= 0)
        Py_DECREF((PyObject *)cached->key);
    cached->key = NULL;
    Py_CLEAR(cached->name);
}

static PyObject *name_of_code(const struct tracking *tracking, PyCodeObject *code, int line)
{
    if (!tracking->linenos)
        return Py_NewRef(code->co_name);
    Py_ssize_t length = PyUnicode_GET_LENGTH(code->co_filename);
    OWNED *file = PyUnicode_Substring(code->co_filename,
                                      PyUnicode_FindChar(code->co_filename, '/', 0, length, -1) + 1, length);
    return file ? PyUnicode_FromFormat("%U:%d(%U)", file, line, code->co_name) : NULL;
}

// `frame` may be NULL.
static void fill(struct tracker *self, struct cached_name *cached, const void *key, int offset,
                 PyFrameObject *frame)
{
    PyCodeObject *code = (PyCodeObject *)key;
    OWNED *text = offset < 0
                      ? PyUnicode_FromString(key)
                      : name_of_code(self->tracking, code,
                                     frame ? PyFrame_GetLineNumber(frame) : PyCode_Addr2Line(code, offset));
    forget(cached);
    if (text)
        cached->name = domain_register(self->tracking->domain, text);
    if (text && cached->name) {
        cached->key = offset < 0 ? key : Py_NewRef(code);
        cached->offset = offset;
    } else {
        PyErr_Clear(); // the range goes without a name
    }
}

static inline void push(struct tracker *self, const void *key, int offset, PyFrameObject *frame)
{
    struct cached_name *cached =
        &self->cache[((uintptr_t)key + (uintptr_t)offset) * UINT64_C(0x9e3779b97f4a7c15) >>
                     (64 - CACHE_BITS)];
    if (cached->key != key || cached->offset != offset)
        fill(self, cached, key, offset, frame);
    nvtxEventAttributes_t attributes = EMPTY_EVENT.nvtx;
    event_name(&attributes, cached->name);
    nvtxDomainRangePushEx(self->tracking->domain->handle, &attributes);
    atomic_store_explicit(&self->depth, self->depth + 1, memory_order_relaxed);
}

static inline void pop(struct tracker *self)
{
    if (self->depth > 0) {
        atomic_store_explicit(&self->depth, self->depth - 1, memory_order_relaxed);
        nvtxDomainRangePop(self->tracking->domain->handle);
    }
}

// NULL for what gets no range.
static inline const char *c_name_of(const struct tracker *self, PyObject *callable)
{
    if (!self->tracking->annotate_cfuncs || PyFunction_Check(callable))
        return NULL;
    const PyMethodDef *method = NULL;
    if (Py_IS_TYPE(callable, &PyMethodDescr_Type))
        method = ((PyMethodDescrObject *)callable)->d_method;
    else if (PyCFunction_Check(callable))
        method = ((PyCFunctionObject *)callable)->m_ml;
    bool is_method_of_profile =
        (uintptr_t)method - (uintptr_t)profile_methods < PROFILE_METHOD_COUNT * sizeof *method;
    return method && !is_method_of_profile ? method->ml_name : NULL;
}

static int on_event(PyObject *object, PyFrameObject *frame, int what, PyObject *argument);

// Pops the open ranges and removes the hooks. Call it on the tracker's own thread, or on any if
// sys.monitoring calls it and nothing is open.
static bool stop_tracking(struct tracker *self)
{
    OWNED *held = Py_NewRef(self);
    while (self->depth)
        pop(self);
    long tool = atomic_exchange(&self->tool, 0);
    OWNED *done = tool ? call_helper("plait.nvtx._hooks", "stop_monitoring", "(l)", tool) : NULL;
    const PyThreadState *thread = PyThreadState_Get();
    if (thread->c_profileobj == held && thread->c_profilefunc == on_event)
        PyEval_SetProfile(self->earlier_function, self->earlier_object);
    return !tool || done;
}

static int on_event(PyObject *object, PyFrameObject *frame, int what, PyObject *argument)
{
    struct tracker *self = (struct tracker *)object;
    if (self->tracking->has_ended) {
        stop_tracking(self);
    } else if (what == PyTrace_CALL) {
        OWNED *code = (PyObject *)PyFrame_GetCode(frame);
#if PY_VERSION_HEX >= 0x030b0000
        push(self, code, PyFrame_GetLasti(frame) + 1, frame);
#else
        push(self, code, frame->f_lasti + 1, frame);
#endif
    } else if (what == PyTrace_C_CALL) {
        const char *name = c_name_of(self, argument);
        if (name)
            push(self, name, -1, NULL);
    } else if (what == PyTrace_RETURN ||
               ((what == PyTrace_C_RETURN || what == PyTrace_C_EXCEPTION) && c_name_of(self, argument))) {
        pop(self);
    }
    return 0;
}

// sys.monitoring calls these on every thread, with the code, the offset, and what the event has.
static inline bool is_tracking_here(struct tracker *self)
{
    if (PyThreadState_Get() != self->thread)
        return false;
    if (!self->tracking->has_ended)
        return true;
    if (!stop_tracking(self))
        PyErr_Clear();
    return false;
}

static PyObject *on_start(struct tracker *self, PyObject *const *args, Py_ssize_t count)
{
    if (count >= 2 && PyCode_Check(args[0]) && PyLong_Check(args[1]) && is_tracking_here(self))
        push(self, args[0], (int)PyLong_AsLong(args[1]), NULL);
    Py_RETURN_NONE;
}

static PyObject *on_return(struct tracker *self, UNUSED PyObject *const *args, UNUSED Py_ssize_t count)
{
    if (is_tracking_here(self))
        pop(self);
    Py_RETURN_NONE;
}

static PyObject *on_call(struct tracker *self, PyObject *const *args, Py_ssize_t count)
{
    const char *name = count >= 3 ? c_name_of(self, args[2]) : NULL;
    if (name && is_tracking_here(self))
        push(self, name, -1, NULL);
    Py_RETURN_NONE;
}

static PyObject *on_c_return(struct tracker *self, PyObject *const *args, Py_ssize_t count)
{
    if (count >= 3 && c_name_of(self, args[2]) && is_tracking_here(self))
        pop(self);
    Py_RETURN_NONE;
}

static void tracker_free(PyObject *object)
{
    struct tracker *self = (struct tracker *)object;
    while (self->depth && self->thread == PyThreadState_Get()) // another profiler took its place
        pop(self);
    for (size_t i = 0; i < sizeof self->cache / sizeof *self->cache; i++)
        forget(&self->cache[i]);
    Py_XDECREF(self->earlier_object);
    Py_DECREF(self->tracking);
    Py_TYPE(object)->tp_free(object);
}

// What sys.getprofile() gave may be handed to sys.setprofile() again.
static PyObject *tracker_call(PyObject *self, UNUSED PyObject *args, UNUSED PyObject *keywords)
{
    bool is_own = ((struct tracker *)self)->thread == PyThreadState_Get();
    PyEval_SetProfile(is_own ? on_event : NULL, is_own ? self : NULL);
    Py_RETURN_NONE;
}

static PyTypeObject tracker_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait._annotate.Tracker",
    .tp_basicsize = sizeof(struct tracker),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_dealloc = tracker_free,
    .tp_call = tracker_call,
    .tp_methods = (PyMethodDef[]){{"on_start", METHOD(on_start), METH_FASTCALL, NULL},
                                  {"on_return", METHOD(on_return), METH_FASTCALL, NULL},
                                  {"on_call", METHOD(on_call), METH_FASTCALL, NULL},
                                  {"on_c_return", METHOD(on_c_return), METH_FASTCALL, NULL},
                                  {0}},
};

static struct tracker *tracker_new(struct tracking *tracking)
{
    struct tracker *self = (struct tracker *)tracker_type.tp_alloc(&tracker_type, 0);
    if (self)
        self->tracking = (struct tracking *)Py_NewRef(tracking);
    return self;
}

static PyObject *track_new_thread(PyObject *tracking, PyObject *args, UNUSED PyObject *keywords)
{
    PyObject *frame, *argument;
    const char *event;
    if (!PyArg_ParseTuple(args, "O!sO", &PyFrame_Type, &frame, &event, &argument))
        return NULL;
    OWNED *held = Py_NewRef(tracking), *tracker = (PyObject *)tracker_new((struct tracking *)held);
    if (!tracker)
        return NULL;
    ((struct tracker *)tracker)->thread = PyThreadState_Get();
    PyEval_SetProfile(on_event, tracker);
    if (strcmp(event, "call") == 0)
        on_event(tracker, (PyFrameObject *)frame, PyTrace_CALL, argument);
    Py_RETURN_NONE;
}

static PyTypeObject tracking_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait._annotate.Tracking",
    .tp_basicsize = sizeof(struct tracking),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_call = track_new_thread,
};

bool call_tracker_init(void)
{
    return PyType_Ready(&tracker_type) == 0 && PyType_Ready(&tracking_type) == 0;
}

PyObject *tracking_new(struct domain *domain, bool linenos, bool annotate_cfuncs)
{
    struct tracking *self = (struct tracking *)tracking_type.tp_alloc(&tracking_type, 0);
    if (self) {
        self->domain = domain;
        self->linenos = linenos;
        self->annotate_cfuncs = annotate_cfuncs;
    }
    return (PyObject *)self;
}

PyObject *call_tracker_start(struct tracking *tracking)
{
    OWNED *object = (PyObject *)tracker_new(tracking);
    OWNED *tool = object ? call_helper("plait.nvtx._hooks", "start_monitoring", "(Oi)", object,
                                       tracking->annotate_cfuncs)
                         : NULL;
    if (!tool)
        return NULL;
    struct tracker *self = (struct tracker *)object;
    self->thread = PyThreadState_Get(); // not before, or the helper's calls would get ranges
    self->tool = PyLong_AsLong(tool);
    if (self->tool == 0) {
        self->earlier_function = self->thread->c_profilefunc;
        self->earlier_object = Py_XNewRef(self->thread->c_profileobj);
        PyEval_SetProfile(on_event, object);
    }
    return MOVE(object);
}

bool call_tracker_stop(PyObject *object)
{
    struct tracker *self = (struct tracker *)object;
    self->tracking->has_ended = true;
    return (self->thread != PyThreadState_Get() && self->depth) || stop_tracking(self);
}
