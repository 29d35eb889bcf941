// The Python class Profile, which makes an NVTX range of every function call while it is enabled.
#include "target/annotate/call_tracker.h"

#include <structmember.h>

struct profile {
    PyObject ob_base;
    char linenos, annotate_cfuncs;
    PyObject *tracker, *tracking; // while it is enabled
};

static int initialize(PyObject *object, PyObject *args, PyObject *keywords)
{
    static const char *names[] = {"linenos", "annotate_cfuncs", NULL};
    int linenos = true, annotate_cfuncs = true;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|pp:Profile", (char **)names, &linenos,
                                     &annotate_cfuncs))
        return -1;
    ((struct profile *)object)->linenos = (char)linenos;
    ((struct profile *)object)->annotate_cfuncs = (char)annotate_cfuncs;
    return 0;
}

static PyObject *enable(struct profile *self, UNUSED PyObject *none)
{
    LOCKED(self);
    OWNED *name = PyUnicode_FromString("nvtx.py");
    if (switched_off || self->tracker)
        Py_RETURN_NONE;
    struct domain *domain = name ? domain_find(name) : NULL;
    if (!domain || !domain->enabled)
        return domain ? Py_NewRef(Py_None) : NULL;
    OWNED *tracking = tracking_new(domain, self->linenos, self->annotate_cfuncs);
    OWNED *hooked = tracking ? call_helper("plait.nvtx._hooks", "hook_threads", "(O)", tracking) : NULL;
    PyObject *tracker = hooked ? call_tracker_start((struct tracking *)tracking) : NULL;
    if (!tracker)
        return NULL;
    Py_XSETREF(self->tracker, tracker);
    Py_XSETREF(self->tracking, MOVE(tracking));
    Py_RETURN_NONE;
}

static PyObject *disable(struct profile *self, UNUSED PyObject *none)
{
    LOCKED(self);
    OWNED *tracker = MOVE(self->tracker), *tracking = MOVE(self->tracking);
    if (!tracker)
        Py_RETURN_NONE;
    if (!call_tracker_stop(tracker))
        return NULL;
    OWNED *unhooked = call_helper("plait.nvtx._hooks", "unhook_threads", "(O)", tracking);
    return unhooked ? Py_NewRef(Py_None) : NULL;
}

static PyObject *enter(struct profile *self, PyObject *none)
{
    OWNED *done = enable(self, none);
    return done ? Py_NewRef(self) : NULL;
}

static void profile_free(PyObject *object)
{
    Py_XDECREF(((struct profile *)object)->tracker);
    Py_XDECREF(((struct profile *)object)->tracking);
    Py_TYPE(object)->tp_free(object);
}

PyMethodDef profile_methods[PROFILE_METHOD_COUNT] = {
    {"enable", METHOD(enable), METH_NOARGS,
     "enable($self)\n--\n\nBegins, on this thread and on threads that start later."},
    {"disable", METHOD(disable), METH_NOARGS,
     "disable($self)\n--\n\nStops, and ends the ranges that are open."},
    {"__enter__", METHOD(enter), METH_NOARGS, NULL},
    {"__exit__", METHOD(disable), METH_VARARGS, NULL},
};

static PyTypeObject profile_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.Profile",
    .tp_doc = "Profile(linenos=True, annotate_cfuncs=True)\n--\n\nMakes a range of every call, in the domain "
              "nvtx.py. Also a context manager.",
    .tp_basicsize = sizeof(struct profile),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = initialize,
    .tp_dealloc = profile_free,
    .tp_methods = profile_methods,
    .tp_members = (PyMemberDef[]){{"linenos", T_BOOL, offsetof(struct profile, linenos), READONLY, NULL},
                                  {"annotate_cfuncs", T_BOOL, offsetof(struct profile, annotate_cfuncs),
                                   READONLY, NULL},
                                  {0}},
};

bool profile_add_to(PyObject *module)
{
    return call_tracker_init() && PyModule_AddType(module, &profile_type) == 0;
}
