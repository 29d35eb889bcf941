// A Python extension module, `kernel`. Its function count() spends its time in functions of CPython's
// headers.
#include <Python.h>

static PyObject *count(PyObject *module, PyObject *rounds)
{
    for (long left = PyLong_AsLong(rounds); left > 0; left--) {
        Py_INCREF(module);
        __asm__ volatile("" ::: "memory");
        Py_DECREF(module);
    }
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"count", count, METH_O, NULL}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "kernel", .m_methods = methods};

PyMODINIT_FUNC PyInit_kernel(void)
{
    return PyModule_Create(&definition);
}
