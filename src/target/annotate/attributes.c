#include "target/annotate/attributes.h"

#include <structmember.h>

enum { MOST_CACHED = 4096 };

struct attributes {
    PyObject ob_base;
    struct domain *domain;
    struct event event;
    PyObject *color, *payload; // as given; may be NULL
    PyObject *key;             // in the cache, or NULL
    atomic_bool is_shared;     // the cache has given it to more than one caller
};

static PyObject *or_none(PyObject *object)
{
    return object ? object : Py_None;
}

static void leave_cache(struct attributes *self, PyObject *key)
{
    LOCKED(self->domain);
    if (PyDict_GetItemWithError(self->domain->attributes, key) == (PyObject *)self)
        PyDict_DelItem(self->domain->attributes, key);
    PyErr_Clear();
}

// The values are converted first, since that can run Python code, which lets go of the lock.
bool attributes_set(PyObject *object, const struct arguments *given)
{
    struct attributes *self = (struct attributes *)object;
    SCOPED(event_fini) struct event event = EMPTY_EVENT;
    OWNED *key = NULL, *old_color = NULL, *old_payload = NULL;
    {
        LOCKED(self);
        event = event_copy(&self->event);
        key = MOVE(self->key);
    }
    if (key)
        leave_cache(self, key);
    if (!event_set(&event, self->domain, given))
        return false;
    LOCKED(self);
    struct event old = self->event;
    self->event = event;
    event = old;
    old_color = self->color;
    old_payload = self->payload;
    self->color = Py_XNewRef(given->of[COLOR] ? given->of[COLOR] : old_color);
    self->payload = Py_XNewRef(given->of[PAYLOAD] ? given->of[PAYLOAD] : old_payload);
    return true;
}

PyObject *attributes_new(struct domain *domain, const struct arguments *given)
{
    OWNED *object = attributes_type.tp_alloc(&attributes_type, 0);
    if (!object)
        return NULL;
    ((struct attributes *)object)->domain = domain;
    ((struct attributes *)object)->event = EMPTY_EVENT;
    return attributes_set(object, given) ? MOVE(object) : NULL;
}

static bool is_plain(PyObject *value)
{
    return !is_given(value) || PyUnicode_CheckExact(value) || PyLong_CheckExact(value) ||
           PyFloat_CheckExact(value) || Py_IS_TYPE(value, &registered_string_type);
}

// NULL for arguments that can change or whose equality says too little, and without a message, which
// each caller is then likely to set.
static PyObject *key_of(const struct arguments *given)
{
    PyObject *const *of = given->of, *payload = or_none(of[PAYLOAD]);
    if (!is_given(of[MESSAGE]) || !is_plain(of[MESSAGE]) || !is_plain(of[COLOR]) || !is_plain(of[CATEGORY]) ||
        !is_plain(payload))
        return NULL;
    return PyTuple_Pack(5, or_none(of[MESSAGE]), or_none(of[COLOR]), or_none(of[CATEGORY]), payload,
                        Py_TYPE(payload));
}

static PyObject *find_cached(struct domain *domain, PyObject *key)
{
    LOCKED(domain);
    struct attributes *found = (struct attributes *)PyDict_GetItemWithError(domain->attributes, key);
    if (found)
        found->is_shared = true;
    return Py_XNewRef(found);
}

PyObject *attributes_get(struct domain *domain, const struct arguments *given)
{
    OWNED *key = key_of(given);
    OWNED *object = key ? find_cached(domain, key) : NULL;
    if (object || PyErr_Occurred())
        return MOVE(object);
    object = attributes_new(domain, given);
    if (!object || !key)
        return MOVE(object);
    LOCKED(domain);
    if (PyDict_Size(domain->attributes) >= MOST_CACHED)
        PyDict_Clear(domain->attributes);
    ((struct attributes *)object)->key = Py_NewRef(key);
    return PyDict_SetItem(domain->attributes, key, object) == 0 ? MOVE(object) : NULL;
}

bool attributes_make_event(struct domain *domain, const struct arguments *given, struct event *out)
{
    PyObject *const *of = given->of;
    if (!is_given(of[ATTRIBUTES]))
        return event_set(out, domain, given);
    struct attributes *self = (struct attributes *)of[ATTRIBUTES];
    bool has_keywords = of[MESSAGE] || of[COLOR] || of[CATEGORY] || of[PAYLOAD], is_shared = self->is_shared;
    if (has_keywords && !is_shared && !attributes_set(of[ATTRIBUTES], given))
        return false;
    {
        LOCKED(self);
        *out = event_copy(&self->event);
    }
    return !(has_keywords && is_shared) || event_set(out, domain, given);
}

// NVIDIA's class takes the domain first, and its documentation does not.
static PyObject *construct(UNUSED PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static const struct signature signature = {
        "EventAttributes", 0, 4, 4, {MESSAGE, COLOR, CATEGORY, PAYLOAD}};
    bool first = PyTuple_GET_SIZE(args) && is_domain(PyTuple_GET_ITEM(args, 0));
    PyObject *named = keywords && !first ? PyDict_GetItemString(keywords, "domain") : NULL;
    named = named && is_domain(named) ? named : NULL;
    struct domain *domain = first   ? (struct domain *)PyTuple_GET_ITEM(args, 0)
                            : named ? (struct domain *)named
                                    : domain_find(NULL);
    OWNED *rest = PyTuple_GetSlice(args, first, PY_SSIZE_T_MAX),
          *other_keywords = keywords ? PyDict_Copy(keywords) : PyDict_New();
    struct arguments given = {0};
    if (!domain || !rest || !other_keywords ||
        (named && PyDict_DelItemString(other_keywords, "domain") < 0) ||
        !arguments_parse_tuple(&signature, rest, other_keywords, &given))
        return NULL;
    return attributes_new(domain, &given);
}

static void attributes_free(PyObject *object)
{
    struct attributes *self = (struct attributes *)object;
    event_fini(&self->event);
    Py_XDECREF(self->color);
    Py_XDECREF(self->payload);
    Py_XDECREF(self->key);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_field(PyObject *object, void *parameter)
{
    struct attributes *self = (struct attributes *)object;
    LOCKED(self);
    if ((uintptr_t)parameter == CATEGORY)
        return PyLong_FromUnsignedLong(self->event.nvtx.category);
    if ((uintptr_t)parameter == MESSAGE)
        return Py_NewRef(or_none(self->event.message));
    if ((uintptr_t)parameter == COLOR)
        return Py_NewRef(or_none(self->color));
    return Py_NewRef(or_none(self->payload));
}

static int set_field(PyObject *object, PyObject *value, void *parameter)
{
    struct arguments given = {0};
    given.of[(uintptr_t)parameter] = or_none(value);
    return argument_check((enum parameter)(uintptr_t)parameter, or_none(value)) &&
                   attributes_set(object, &given)
               ? 0
               : -1;
}

// Without an NVTX tool a program gets None in place of this object, and may well copy or pickle that. So this
// object must allow the same.
static PyObject *reduce(PyObject *object, UNUSED PyObject *none)
{
    return Py_BuildValue("O(ONNNN)", &attributes_type, ((struct attributes *)object)->domain,
                         get_field(object, (void *)MESSAGE), get_field(object, (void *)COLOR),
                         get_field(object, (void *)CATEGORY), get_field(object, (void *)PAYLOAD));
}

PyTypeObject attributes_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.EventAttributes",
    .tp_doc =
        "A message, colour, category and payload, ready for the tool. Domain.get_event_attributes makes one.",
    .tp_basicsize = sizeof(struct attributes),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = construct,
    .tp_dealloc = attributes_free,
    .tp_methods = (PyMethodDef[]){{"__reduce__", reduce, METH_NOARGS, NULL}, {0}},
    .tp_members =
        (PyMemberDef[]){{"domain", T_OBJECT, offsetof(struct attributes, domain), READONLY, NULL}, {0}},
    .tp_getset = (PyGetSetDef[]){{"message", get_field, set_field, NULL, (void *)MESSAGE},
                                 {"color", get_field, set_field, NULL, (void *)COLOR},
                                 {"category", get_field, set_field, NULL, (void *)CATEGORY},
                                 {"payload", get_field, set_field, NULL, (void *)PAYLOAD},
                                 {0}},
};

bool attributes_add_to(PyObject *module)
{
    return PyModule_AddType(module, &attributes_type) == 0;
}
