// plait._annotate, the extension module behind plait.nvtx and plait.cuda.nvtx. It is an ordinary NVTX
// client, and works under any tool. This is what all its files need.
//
// Arguments are checked alike with and without a tool, and nothing else raises: a program that runs
// unprofiled must also run profiled.
#pragma once
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <nvtx3/nvToolsExtSemanticsTime.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/base/cleanup.h"
#include "common/wire/collector.h"

// Without the GIL, holds an object's lock until the end of the scope.
#ifdef Py_GIL_DISABLED
#define LOCKED(object) \
    SCOPED(PyCriticalSection_End) PyCriticalSection section_; \
    PyCriticalSection_Begin(&section_, (PyObject *)(object))
#else
#define LOCKED(object) (void)(object)
#endif

static inline void drop_object(PyObject **object)
{
    Py_XDECREF(*object);
}

// `OWNED *name` declares a reference that is released at the end of its scope.
#define OWNED SCOPED(drop_object) PyObject

#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
// The flags and the parameters of a function that uses CPython's fast calling convention.
#define FAST (METH_FASTCALL | METH_KEYWORDS)
#define FAST_PARAMETERS PyObject *const *args, Py_ssize_t count, PyObject *keywords
#define UNUSED __attribute__((unused))

static inline bool is_given(PyObject *argument)
{
    return argument && argument != Py_None;
}

// The table of extra calls, beyond NVTX, that plait's library in this process offers. NULL outside plait.
extern const struct collector *collector;
// Whether NVTX_DISABLE is set.
extern bool switched_off;

// Calls a function of one of the package's Python modules, which is imported on first use.
// `format` is Py_BuildValue's, of a tuple.
PyObject *call_helper(const char *module, const char *function, const char *format, ...);

// Each adds its file's names to the module.
bool domain_add_to(PyObject *module);
bool attributes_add_to(PyObject *module);
bool annotation_add_to(PyObject *module);
bool turns_add_to(PyObject *module);
bool profile_add_to(PyObject *module);
bool cuda_add_to(PyObject *module);
extern PyMethodDef range_functions[], extension_functions[];
