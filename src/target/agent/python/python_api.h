// The part of CPython's C API that the hooks for --range-function, jobs and child tasks need. It is found by
// name, since the agent (plait's library in the profiled program) is built against no Python. None of it is
// signal-safe, and all of it needs the calling thread's state attached.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

typedef struct python_object python_object;

// PyMethodDef, which is in the stable ABI.
struct python_method {
    const char *name;
    python_object *(*call)(python_object *self, python_object *const *arguments, ssize_t count);
    int flags;
    const char *documentation;
};
enum { PYTHON_TAKES_KEYWORDS = 0x2, PYTHON_FAST_CALL = 0x80 };

// Bits of a code object's co_flags.
enum {
    PYTHON_FUNCTION = 0x1,
    PYTHON_GENERATOR = 0x20,
    PYTHON_COROUTINE = 0x80,
    PYTHON_ASYNC_GENERATOR = 0x200
};

#define PYTHON_API(X) \
    X(void *, PyGILState_GetThisThreadState, void) \
    X(void *, PyThreadState_Get, void) \
    X(int, PySys_AddAuditHook, int (*)(const char *, python_object *, void *), void *) \
    X(python_object *, PySys_GetObject, const char *) \
    X(python_object *, PyObject_GetAttrString, python_object *, const char *) \
    X(python_object *, PyObject_CallMethod, python_object *, const char *, const char *, ...) \
    X(python_object *, PyCFunction_NewEx, const struct python_method *, python_object *, python_object *) \
    X(python_object *, Py_BuildValue, const char *, ...) \
    X(python_object *, PyEval_GetFrame, void) \
    X(python_object *, PyEval_GetGlobals, void) \
    X(python_object *, PyDict_GetItemString, python_object *, const char *) \
    X(int, PyDict_SetItemString, python_object *, const char *, python_object *) \
    X(python_object *, PyDict_Copy, python_object *) \
    X(python_object *, PyContext_CopyCurrent, void) \
    X(ssize_t, PyTuple_Size, python_object *) \
    X(python_object *, PyTuple_GetItem, python_object *, ssize_t) \
    X(const char *, PyUnicode_AsUTF8, python_object *) \
    X(const char *, PyBytes_AsString, python_object *) \
    X(long, PyLong_AsLong, python_object *) \
    X(void, PyErr_Clear, void) \
    X(void, Py_IncRef, python_object *) \
    X(void, Py_DecRef, python_object *)

struct python_api {
#define DECLARE(result, name, ...) result (*name)(__VA_ARGS__); // NOLINT(bugprone-macro-parentheses)
    PYTHON_API(DECLARE)
#undef DECLARE
};

extern struct python_api api;

// Fails unless all of it is there.
bool python_api_find(void);
// NULL if there is no such symbol.
void *python_api_symbol(const char *name);
// A new reference, or NULL without an exception. Accepts NULL.
python_object *python_api_attribute(python_object *object, const char *name);
// "" for anything but a string. Lasts as long as the object does.
const char *python_api_text(python_object *text);

static inline void drop_object(python_object **object)
{
    api.Py_DecRef(*object);
}
