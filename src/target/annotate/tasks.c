#include "target/annotate/tasks.h"

#include <frameobject.h>

enum { MOST_WRAPPERS = 12 };

_Atomic size_t tasks_open_ranges;

// A context manager of the user's may stand in between, or an ExitStack.
static bool passes_entry_on(const PyCodeObject *code)
{
    return code->co_flags & CO_GENERATOR ||
           PyUnicode_CompareWithASCIIString(code->co_name, "__enter__") == 0 ||
           PyUnicode_CompareWithASCIIString(code->co_name, "enter_context") == 0;
}

bool tasks_caller_can_await(void)
{
    OWNED *frame = Py_XNewRef(PyEval_GetFrame());
    for (int steps = 0; frame && steps < MOST_WRAPPERS; steps++) {
        OWNED *object = (PyObject *)PyFrame_GetCode((PyFrameObject *)frame);
        const PyCodeObject *code = (PyCodeObject *)object;
        if (code->co_flags & (CO_COROUTINE | CO_ASYNC_GENERATOR | CO_ITERABLE_COROUTINE))
            return true;
        if (!passes_entry_on(code))
            break;
        Py_SETREF(frame, (PyObject *)PyFrame_GetBack((PyFrameObject *)frame));
    }
    return false;
}

void tasks_bind(nvtxRangeId_t range)
{
    const void *task = tasks_running();
    if (collector && task)
        collector->bind(range, task);
}
