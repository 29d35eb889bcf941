// The Python functions that push, pop, start and end NVTX ranges, and set marks.
#include "target/annotate/event.h"

static inline PyObject *send_event(const struct signature *signature, enum event_action action,
                                   FAST_PARAMETERS)
{
    if (switched_off)
        Py_RETURN_NONE;
    struct arguments given = {0};
    if (!arguments_parse(signature, args, count, keywords, &given))
        return NULL;
    struct domain *domain = domain_find(given.of[DOMAIN]);
    if (!domain)
        return NULL;
    if (!domain->enabled)
        Py_RETURN_NONE;
    SCOPED(event_fini) struct event event = EMPTY_EVENT;
    if (!event_set(&event, domain, &given))
        return NULL;
    unsigned long long range = event_send(&event, domain, action);
    return action == EVENT_START ? Py_BuildValue("(KO)", range, domain) : Py_NewRef(Py_None);
}

static PyObject *mark(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = RANGE_SIGNATURE("mark");
    return send_event(&signature, EVENT_MARK, args, count, keywords);
}

static PyObject *push_range(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = RANGE_SIGNATURE("push_range");
    return send_event(&signature, EVENT_PUSH, args, count, keywords);
}

static PyObject *start_range(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = RANGE_SIGNATURE("start_range");
    return send_event(&signature, EVENT_START, args, count, keywords);
}

static PyObject *pop_range(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = {"pop_range", 0, 1, 1, {DOMAIN}};
    if (switched_off)
        Py_RETURN_NONE;
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    struct domain *domain = domain_find(given.of[DOMAIN]);
    if (!domain)
        return NULL;
    if (domain->enabled)
        nvtxDomainRangePop(domain->handle);
    Py_RETURN_NONE;
}

static PyObject *end_range(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = {"end_range", 1, 1, 1, {RANGE_ID}};
    if (switched_off)
        Py_RETURN_NONE;
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    PyObject *range = given.of[RANGE_ID];
    if (!is_given(range))
        Py_RETURN_NONE;
    if (!PyTuple_Check(range) || !is_domain(PyTuple_GET_ITEM(range, 1)))
        return PyErr_Format(PyExc_TypeError, "range_id must be what start_range() returned, not %.100R",
                            range);
    const struct domain *domain = (struct domain *)PyTuple_GET_ITEM(range, 1);
    if (domain->enabled)
        nvtxDomainRangeEnd(domain->handle, PyLong_AsUnsignedLongLongMask(PyTuple_GET_ITEM(range, 0)));
    Py_RETURN_NONE;
}

static PyObject *get_domain(UNUSED PyObject *module, FAST_PARAMETERS)
{
    static const struct signature signature = {"get_domain", 0, 1, 1, {NAME}};
    struct arguments given = {0};
    if (!arguments_parse(&signature, args, count, keywords, &given))
        return NULL;
    return Py_XNewRef(domain_find(given.of[NAME]));
}

#define PARAMETERS(color) "(message=None, color=" color ", domain=None, category=None, payload=None)\n--\n\n"

PyMethodDef range_functions[] = {
    {"mark", METHOD(mark), FAST, "mark" PARAMETERS("'blue'") "Marks an instant."},
    {"push_range", METHOD(push_range), FAST,
     "push_range" PARAMETERS("'blue'") "Begins a range on this thread, for pop_range to end."},
    {"pop_range", METHOD(pop_range), FAST,
     "pop_range(domain=None)\n--\n\nEnds the range that this thread pushed last in the domain."},
    {"start_range", METHOD(start_range), FAST,
     "start_range" PARAMETERS(
         "None") "Begins a range that any thread may end, and returns what end_range takes."},
    {"end_range", METHOD(end_range), FAST, "end_range(range_id)\n--\n\nEnds a range that start_range began."},
    {"get_domain", METHOD(get_domain), FAST,
     "get_domain(name=None)\n--\n\nThe Domain of that name, or a DummyDomain if no tool records it."},
    {0},
};
