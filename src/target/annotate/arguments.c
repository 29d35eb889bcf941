#include "target/annotate/arguments.h"

#include "target/annotate/attributes.h"

static const struct {
    const char *name, *types;
} parameters[PARAMETER_COUNT] = {
    [MESSAGE] = {"message", "str, bytes or None"},
    [COLOR] = {"color", "str, int, tuple or None"},
    [DOMAIN] = {"domain", "str or None"},
    [CATEGORY] = {"category", "str, int or None"},
    [PAYLOAD] = {"payload", "int, float, list, tuple, range, bytes, an array or None"},
    [ATTRIBUTES] = {"attributes", "EventAttributes or None"},
    [NAME] = {"name", "str or None"},
    [STRING] = {"string", "str"},
    [RANGE_ID] = {"range_id", "what the start of the range returned"},
    [MSG] = {"msg", "str"},
};

static PyObject *names[PARAMETER_COUNT];

bool arguments_init(void)
{
    for (int i = 0; i < PARAMETER_COUNT; i++) {
        names[i] = PyUnicode_InternFromString(parameters[i].name);
        if (!names[i])
            return false;
    }
    return true;
}

static bool fits(enum parameter parameter, PyObject *value)
{
    bool is_text = PyUnicode_Check(value) || PyBytes_Check(value);
    if (value == Py_None)
        return parameter != MSG;
    switch (parameter) {
    case MESSAGE:
        return is_text || Py_IS_TYPE(value, &registered_string_type);
    case COLOR:
        return PyUnicode_Check(value) || PyIndex_Check(value) || PyTuple_Check(value);
    case CATEGORY:
        return is_text || PyIndex_Check(value);
    case PAYLOAD:
        return PyLong_Check(value) || PyFloat_Check(value) || PyList_Check(value) || PyTuple_Check(value) ||
               PyRange_Check(value) || PyObject_CheckBuffer(value);
    case ATTRIBUTES:
        return Py_IS_TYPE(value, &attributes_type);
    case RANGE_ID:
        return PyLong_Check(value) || (PyTuple_Check(value) && PyTuple_GET_SIZE(value) == 2 &&
                                       PyLong_Check(PyTuple_GET_ITEM(value, 0)));
    default:
        return is_text;
    }
}

bool argument_check(enum parameter parameter, PyObject *value)
{
    if (fits(parameter, value))
        return true;
    PyErr_Format(PyExc_TypeError, "%s must be %s, not %.100s", parameters[parameter].name,
                 parameters[parameter].types, Py_TYPE(value)->tp_name);
    return false;
}

static bool take_positional(const struct signature *signature, PyObject *const *args, Py_ssize_t count,
                            struct arguments *out)
{
    if (count > signature->positional) {
        PyErr_Format(PyExc_TypeError, "%s() takes at most %d positional argument%s (%zd given)",
                     signature->function, signature->positional, signature->positional == 1 ? "" : "s",
                     count);
        return false;
    }
    for (Py_ssize_t i = 0; i < count; i++) {
        enum parameter parameter = signature->order[i];
        out->of[parameter] = args[i];
        if (!argument_check(parameter, args[i]))
            return false;
    }
    return true;
}

static bool take_keyword(const struct signature *signature, PyObject *name, PyObject *value,
                         struct arguments *out)
{
    // The first round compares addresses, and the second compares texts. Names in source code are interned,
    // so the first round nearly always finds them.
    for (int i = 0; i < 2 * signature->count; i++) {
        enum parameter parameter = signature->order[i < signature->count ? i : i - signature->count];
        if (i < signature->count ? name != names[parameter]
                                 : !PyUnicode_Check(name) || PyUnicode_Compare(name, names[parameter]) != 0)
            continue;
        if (!out->of[parameter]) {
            out->of[parameter] = value;
            return argument_check(parameter, value);
        }
        PyErr_Format(PyExc_TypeError, "%s() got multiple values for argument %R", signature->function, name);
        return false;
    }
    PyErr_Format(PyExc_TypeError, "%s() got an unexpected keyword argument %R", signature->function, name);
    return false;
}

static bool has_required(const struct signature *signature, const struct arguments *given)
{
    for (int i = 0; i < signature->required; i++) {
        if (!given->of[signature->order[i]]) {
            PyErr_Format(PyExc_TypeError, "%s() missing required argument '%s'", signature->function,
                         parameters[signature->order[i]].name);
            return false;
        }
    }
    return true;
}

bool arguments_parse_slowly(const struct signature *signature, FAST_PARAMETERS, struct arguments *out)
{
    if (!take_positional(signature, args, count, out))
        return false;
    for (Py_ssize_t i = 0; keywords && i < PyTuple_GET_SIZE(keywords); i++)
        if (!take_keyword(signature, PyTuple_GET_ITEM(keywords, i), args[count + i], out))
            return false;
    return has_required(signature, out);
}

bool arguments_parse_tuple(const struct signature *signature, PyObject *args, PyObject *keywords,
                           struct arguments *out)
{
    if (!take_positional(signature, PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args), out))
        return false;
    PyObject *name, *value;
    for (Py_ssize_t place = 0; keywords && PyDict_Next(keywords, &place, &name, &value);)
        if (!take_keyword(signature, name, value, out))
            return false;
    return has_required(signature, out);
}
