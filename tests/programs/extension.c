// A Python extension with each kind of table, whose functions use the CPU time that they are given.
#include <Python.h>

#include "spin.h"

#define OWN_FUNCTION __attribute__((noinline)) static

OWN_FUNCTION void first_helper(double seconds)
{
    spin(seconds);
}

OWN_FUNCTION void second_helper(double seconds)
{
    spin(seconds);
}

#define SPINS(name) \
    OWN_FUNCTION PyObject *name(PyObject *self, PyObject *seconds) \
    { \
        (void)self; \
        spin(PyFloat_AsDouble(seconds)); \
        Py_RETURN_NONE; \
    }

SPINS(c_alone)
SPINS(c_with_two_names)
SPINS(c_static_method)
SPINS(c_static_subscript)
SPINS(c_heap_method)
SPINS(c_heap_add)
SPINS(c_heap_matmul)

OWN_FUNCTION PyObject *c_with_helpers(PyObject *self, PyObject *argument)
{
    (void)self;
    double seconds = PyFloat_AsDouble(argument);
    spin(seconds);
    first_helper(seconds);
    second_helper(seconds);
    Py_RETURN_NONE;
}

OWN_FUNCTION PyObject *c_with_one_helper(PyObject *self, PyObject *seconds)
{
    (void)self;
    first_helper(PyFloat_AsDouble(seconds));
    Py_RETURN_NONE;
}

static PyMethodDef static_methods[] = {{"method", c_static_method, METH_O, NULL}, {0}};
static PyMappingMethods mapping = {.mp_subscript = c_static_subscript};
static PyTypeObject static_type = {PyVarObject_HEAD_INIT(NULL, 0).tp_name = "extension.Static",
                                   .tp_basicsize = sizeof(PyObject),
                                   .tp_as_mapping = &mapping,
                                   .tp_flags = Py_TPFLAGS_DEFAULT,
                                   .tp_methods = static_methods,
                                   .tp_new = PyType_GenericNew};

static PyMethodDef heap_methods[] = {{"method", c_heap_method, METH_O, "Has a docstring."}, {0}};
static PyType_Slot heap_slots[] = {
    {Py_tp_methods, heap_methods}, {Py_nb_add, c_heap_add}, {Py_nb_matrix_multiply, c_heap_matmul}, {0}};
static PyType_Spec heap_spec = {"extension.Heap", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, heap_slots};

OWN_FUNCTION int c_exec(PyObject *module)
{
    spin(0.1);
    return PyType_Ready(&static_type) || PyModule_AddObject(module, "Static", (PyObject *)&static_type) ||
           PyModule_AddObject(module, "Heap", PyType_FromSpec(&heap_spec));
}

static PyMethodDef functions[] = {
    {"alone", c_alone, METH_O, NULL},
    {"one_name", c_with_two_names, METH_O, NULL},
    {"other_name", c_with_two_names, METH_O, NULL},
    {"with_helpers", c_with_helpers, METH_O, NULL},
    {"with_one_helper", c_with_one_helper, METH_O, NULL},
    {0},
};
// This has a method's shape but for its last field, as some tables of settings do.
__attribute__((used)) static struct {
    const char *value;
    void (*set)(double);
    long scope, number;
} setting = {"false", first_helper, 1, 70};

static PyModuleDef_Slot module_slots[] = {{Py_mod_exec, c_exec}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "extension", .m_methods = functions,
                             .m_slots = module_slots};

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModuleDef_Init(&module);
}
