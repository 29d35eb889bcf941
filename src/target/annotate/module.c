// The extension module plait._annotate, which is behind plait.nvtx: its start, and its functions that pause
// and resume the recording. Those go through `collector`, a table of calls that plait exports in a process
// that it records.
#include "target/annotate/annotate.h"

#include <dlfcn.h>

#include "target/annotate/arguments.h"
#include "target/annotate/event.h"
#include "target/annotate/injected_tool.h"

const struct collector *collector;
bool switched_off;

PyObject *call_helper(const char *module, const char *function, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    OWNED *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    OWNED *imported = arguments ? PyImport_ImportModule(module) : NULL;
    OWNED *callable = imported ? PyObject_GetAttrString(imported, function) : NULL;
    return callable ? PyObject_Call(callable, arguments, NULL) : NULL;
}

static PyObject *set_paused(bool paused)
{
    injected_tool_check();
    if (collector)
        collector->set_paused(paused);
    Py_RETURN_NONE;
}

static PyObject *pause_recording(UNUSED PyObject *module, UNUSED PyObject *none)
{
    return set_paused(true);
}

static PyObject *resume_recording(UNUSED PyObject *module, UNUSED PyObject *none)
{
    return set_paused(false);
}

// Has plait warn that torch.compile has compiled an annotated function, whose calls then make no NVTX ranges.
static PyObject *note_compiled(UNUSED PyObject *module, UNUSED PyObject *none)
{
    if (collector && COLLECTOR_HAS(collector, note_compiled))
        collector->note_compiled();
    Py_RETURN_NONE;
}

static PyObject *read_switch(UNUSED PyObject *module, UNUSED PyObject *none)
{
    const char *value = getenv("NVTX_DISABLE");
    switched_off = value && *value;
    Py_RETURN_NONE;
}

static PyObject *enabled(UNUSED PyObject *module, UNUSED PyObject *none)
{
    return PyBool_FromLong(!switched_off);
}

static PyMethodDef functions[] = {
    {"pause", pause_recording, METH_NOARGS,
     "pause()\n--\n\nPauses the whole recording. Does nothing outside plait record."},
    {"resume", resume_recording, METH_NOARGS,
     "resume()\n--\n\nResumes the recording. Does nothing outside plait record."},
    {"enabled", enabled, METH_NOARGS, "enabled()\n--\n\nFalse if NVTX_DISABLE was set at the import."},
    {"note_compiled", note_compiled, METH_NOARGS, NULL},
    {"read_switch", read_switch, METH_NOARGS, NULL},
    {0},
};

PyMODINIT_FUNC PyInit__annotate(void);
PyMODINIT_FUNC PyInit__annotate(void)
{
    static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "plait._annotate", .m_size = -1,
                                            .m_methods = functions};
    const struct collector *found = dlsym(RTLD_DEFAULT, COLLECTOR_SYMBOL);
    if (!found)
        found = injected_tool_from_before();
    collector = found && found->size >= COLLECTOR_LEAST_SIZE ? found : NULL;
    OWNED *module = PyModule_Create(&definition);
    if (!module || !arguments_init() || !event_init() || PyModule_AddFunctions(module, range_functions) < 0 ||
        PyModule_AddFunctions(module, extension_functions) < 0 || !domain_add_to(module) ||
        !attributes_add_to(module) || !annotation_add_to(module) || !turns_add_to(module) ||
        !profile_add_to(module) || !cuda_add_to(module))
        return NULL;
#ifdef Py_GIL_DISABLED
    PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
    return MOVE(module);
}
