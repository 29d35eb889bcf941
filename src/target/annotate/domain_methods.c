// The methods of the Python class Domain. DummyDomain, which stands in when no tool is listening, shares
// them.
#include "target/annotate/attributes.h"

#define EVENT_SIGNATURE(function, required) \
    { \
        function, required, 1, 5, \
        { \
            ATTRIBUTES, MESSAGE, COLOR, CATEGORY, PAYLOAD \
        } \
    }

static inline PyObject *send_event(struct domain *self, const struct signature *signature,
                                   enum event_action action, FAST_PARAMETERS)
{
    struct arguments given = {0};
    if (!keywords && count == 1 && Py_IS_TYPE(args[0], &attributes_type))
        given.of[ATTRIBUTES] = args[0];
    else if (!arguments_parse(signature, args, count, keywords, &given))
        return NULL;
    nvtxRangeId_t range = 0;
    if (self->enabled) {
        SCOPED(event_fini) struct event event = EMPTY_EVENT;
        if (!attributes_make_event(self, &given, &event))
            return NULL;
        range = event_send(&event, self, action);
    }
    return action == EVENT_START ? PyLong_FromUnsignedLongLong(range) : Py_NewRef(Py_None);
}

static PyObject *mark(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = EVENT_SIGNATURE("mark", 0);
    return send_event(self, &signature, EVENT_MARK, args, count, keywords);
}

static PyObject *push_range(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = EVENT_SIGNATURE("push_range", 0);
    return send_event(self, &signature, EVENT_PUSH, args, count, keywords);
}

static PyObject *start_range(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = EVENT_SIGNATURE("start_range", 0);
    return send_event(self, &signature, EVENT_START, args, count, keywords);
}

static PyObject *pop_range(struct domain *self, UNUSED PyObject *none)
{
    if (self->enabled)
        nvtxDomainRangePop(self->handle);
    Py_RETURN_NONE;
}

static PyObject *end_range(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = {"end_range", 1, 1, 1, {RANGE_ID}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    PyObject *range = given.of[RANGE_ID];
    if (self->enabled && is_given(range)) {
        PyObject *id = PyTuple_Check(range) ? PyTuple_GET_ITEM(range, 0) : range;
        nvtxDomainRangeEnd(self->handle, PyLong_AsUnsignedLongLongMask(id));
    }
    Py_RETURN_NONE;
}

static PyObject *get_event_attributes(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = {
        "get_event_attributes", 0, 4, 4, {MESSAGE, COLOR, CATEGORY, PAYLOAD}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    return self->enabled ? attributes_get(self, &given) : Py_NewRef(Py_None);
}

static PyObject *set_event_attributes(UNUSED struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = EVENT_SIGNATURE("set_event_attributes", 1);
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given) ||
        (is_given(given.of[ATTRIBUTES]) && !attributes_set(given.of[ATTRIBUTES], &given)))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *get_registered_string(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = {"get_registered_string", 1, 1, 1, {STRING}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    return self->enabled ? domain_register(self, given.of[STRING]) : Py_NewRef(Py_None);
}

static PyObject *get_category_id(struct domain *self, FAST_PARAMETERS)
{
    static const struct signature signature = {"get_category_id", 1, 1, 1, {NAME}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    if (!self->enabled || !is_given(given.of[NAME]))
        Py_RETURN_NONE;
    return Py_XNewRef(domain_category(self, given.of[NAME]));
}

static PyObject *get_counter(PyObject *self, PyObject *args, PyObject *keywords)
{
    return call_helper("plait.nvtx._lib.counters", "call_get_counter", "(OOO)", self, args,
                       keywords ? keywords : Py_None);
}

static PyObject *get_timestamp(struct domain *self, UNUSED PyObject *none)
{
    return PyLong_FromLongLong(self->enabled ? nvtxTimestampGet() : 0);
}

static PyObject *reduce(struct domain *self, UNUSED PyObject *none)
{
    return self->enabled ? Py_BuildValue("O(O)", &domain_type, self->name)
                         : Py_BuildValue("O()", &dummy_domain_type);
}

#define KEYWORDS "*, message=None, color=None, category=None, payload=None)\n--\n\n"

PyMethodDef domain_methods[] = {
    {"mark", METHOD(mark), FAST, "mark($self, attributes=None, " KEYWORDS "Marks an instant."},
    {"push_range", METHOD(push_range), FAST,
     "push_range($self, attributes=None, " KEYWORDS "Begins a range on this thread."},
    {"pop_range", METHOD(pop_range), METH_NOARGS,
     "pop_range($self)\n--\n\nEnds the range that this thread pushed last."},
    {"start_range", METHOD(start_range), FAST,
     "start_range($self, attributes=None, " KEYWORDS
     "Begins a range that any thread may end, and returns its id."},
    {"end_range", METHOD(end_range), FAST,
     "end_range($self, range_id)\n--\n\nEnds a range that start_range began."},
    {"get_event_attributes", METHOD(get_event_attributes), FAST,
     "get_event_attributes($self, message=None, color=None, category=None, payload=None)\n--\n\nAttributes "
     "to use again and again. Equal arguments give the same object."},
    {"set_event_attributes", METHOD(set_event_attributes), FAST,
     "set_event_attributes($self, attributes, " KEYWORDS "Changes the attributes that are named."},
    {"get_registered_string", METHOD(get_registered_string), FAST,
     "get_registered_string($self, string)\n--\n\nRegisters a message, the first time."},
    {"get_category_id", METHOD(get_category_id), FAST,
     "get_category_id($self, name)\n--\n\nThe number of a category. New names count up from 1."},
    {"get_counter", METHOD(get_counter), METH_VARARGS | METH_KEYWORDS,
     "get_counter($self, name, dtype, *, description=None, scope=None, semantics=None, "
     "time_domain=None)\n--\n\nA counter of int, float or a flat NumPy record."},
    {"get_timestamp", METHOD(get_timestamp), METH_NOARGS,
     "get_timestamp($self)\n--\n\nThe tool's time, for Counter.batch_submit; 0 without a tool."},
    {"__reduce__", METHOD(reduce), METH_NOARGS, NULL},
    {0},
};
