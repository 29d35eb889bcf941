#include "target/annotate/event.h"

#include <math.h>

#include "target/annotate/tasks.h"

enum { MOST_COLORS = 4096 };

static PyObject *colors; // a dict from which nothing is ever removed

bool event_init(void)
{
    colors = PyDict_New();
    return colors != NULL;
}

// Clears the error of a value that could not be converted, which is then left out. Fails for an exception
// such as KeyboardInterrupt, which must reach the program.
static bool clear_conversion_error(void)
{
    if (!PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

static bool low_bits(PyObject *number, uint32_t *out)
{
    unsigned long bits = PyLong_AsUnsignedLongMask(number);
    if (bits == (unsigned long)-1 && PyErr_Occurred())
        return clear_conversion_error();
    *out = (uint32_t)bits;
    return true;
}

static bool set_color(struct event *event, PyObject *color)
{
    event->nvtx.color = DEFAULT_COLOR;
    if (color == Py_None)
        return true;
    if (PyIndex_Check(color))
        return low_bits(color, &event->nvtx.color);
    PyObject *known = PyDict_GetItemWithError(colors, color);
    if (known)
        return low_bits(known, &event->nvtx.color);
    if (PyErr_Occurred())
        return clear_conversion_error();
    OWNED *number = call_helper("plait.nvtx.colors", "color_or_default", "(O)", color);
    if (!number || (PyDict_Size(colors) < MOST_COLORS && !PyDict_SetDefault(colors, color, number)))
        return clear_conversion_error();
    return low_bits(number, &event->nvtx.color);
}

static bool set_category(struct event *event, struct domain *domain, PyObject *category)
{
    event->nvtx.category = 0;
    if (category == Py_None)
        return true;
    PyObject *number = NULL;
    if (PyIndex_Check(category))
        number = category;
    else if (domain->enabled)
        number = domain_category(domain, category);
    if (number)
        return low_bits(number, &event->nvtx.category);
    return !PyErr_Occurred() || clear_conversion_error();
}

static bool set_message(struct event *event, struct domain *domain, PyObject *message)
{
    if (Py_IS_TYPE(message, &registered_string_type)) // perhaps of another domain
        message = ((struct registered_string *)message)->string;
    PyObject *registered = message == Py_None ? NULL : domain_register(domain, message);
    event_name(&event->nvtx, registered);
    Py_XSETREF(event->message, registered);
    return registered || message == Py_None || clear_conversion_error();
}

static void set_integer(nvtxEventAttributes_t *nvtx, PyObject *integer)
{
    int overflow;
    nvtx->payloadType = NVTX_PAYLOAD_TYPE_INT64;
    nvtx->payload.llValue = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow)
        return;
    nvtx->payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
    nvtx->payload.ullValue = PyLong_AsUnsignedLongLong(integer);
    if (!PyErr_Occurred())
        return;
    PyErr_Clear();
    double nearest = PyLong_AsDouble(integer);
    nvtx->payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
    nvtx->payload.dValue = PyErr_Occurred() ? overflow * (double)INFINITY : nearest;
    PyErr_Clear();
}

static bool set_payload(struct event *event, struct domain *domain, PyObject *payload)
{
    event->nvtx.payloadType = NVTX_PAYLOAD_UNKNOWN;
    event->nvtx.reserved0 = 0;
    bool is_plain = payload == Py_None || PyLong_Check(payload) || PyFloat_Check(payload);
    OWNED *encoded = is_plain ? NULL : call_helper("plait.nvtx._payloads", "encode", "(OO)", domain, payload);
    if (!is_plain && !encoded)
        return clear_conversion_error();
    payload = is_plain ? payload : encoded;
    if (PyLong_Check(payload)) {
        set_integer(&event->nvtx, payload);
    } else if (PyFloat_Check(payload)) {
        event->nvtx.payloadType = NVTX_PAYLOAD_TYPE_DOUBLE;
        event->nvtx.payload.dValue = PyFloat_AS_DOUBLE(payload);
    } else if (payload != Py_None) {
        unsigned long long schema;
        PyObject *bytes;
        if (!PyArg_ParseTuple(payload, "KS", &schema, &bytes))
            return clear_conversion_error();
        event->nvtx.payloadType = (int32_t)NVTX_PAYLOAD_TYPE_EXT;
        event->nvtx.reserved0 = 1;
        event->part = (nvtxPayloadData_t){schema, (size_t)PyBytes_GET_SIZE(bytes), PyBytes_AS_STRING(bytes)};
        Py_XSETREF(event->payload_bytes, Py_NewRef(bytes));
    }
    return true;
}

bool event_set(struct event *event, struct domain *domain, const struct arguments *given)
{
    PyObject *const *of = given->of;
    return (!of[CATEGORY] || set_category(event, domain, of[CATEGORY])) &&
           (!of[MESSAGE] || set_message(event, domain, of[MESSAGE])) &&
           (!of[COLOR] || set_color(event, of[COLOR])) &&
           (!of[PAYLOAD] || set_payload(event, domain, of[PAYLOAD]));
}

nvtxRangeId_t event_send(struct event *event, const struct domain *domain, enum event_action action)
{
    if (event->nvtx.reserved0)
        event->nvtx.payload.ullValue = (uintptr_t)&event->part;
    if (action == EVENT_START)
        return nvtxDomainRangeStartEx(domain->handle, &event->nvtx);
    tasks_announce();
    if (action == EVENT_PUSH)
        return (nvtxRangeId_t)nvtxDomainRangePushEx(domain->handle, &event->nvtx);
    nvtxDomainMarkEx(domain->handle, &event->nvtx);
    return 0;
}
