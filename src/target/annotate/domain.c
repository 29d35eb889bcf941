#include "target/annotate/domain.h"

#include <structmember.h>

enum { MOST_STRINGS = 16384, LONGEST_KEPT_STRING = 512 };

struct domain *_Atomic default_domain;
static PyObject *_Atomic domains; // by name: one of the next two
static PyObject *first_domains, *injected_domains;
static atomic_bool tool_has_left;
static struct domain *dummy;

PyObject *text_as_bytes(PyObject *text)
{
    if (PyBytes_Check(text))
        return Py_NewRef(text);
    PyObject *bytes = PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape");
    if (bytes || !PyErr_ExceptionMatches(PyExc_UnicodeEncodeError))
        return bytes;
    PyErr_Clear();
    return PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace");
}

static PyObject *create(PyObject *name, const char *text)
{
    if (tool_has_left)
        return Py_NewRef(dummy);
    nvtxInitialize(NULL);
    nvtxDomainHandle_t handle = name == Py_None ? NULL : nvtxDomainCreateA(text);
    if (!nvtxDomainIsEnabled(handle))
        return Py_NewRef(dummy);
    OWNED *object = domain_type.tp_alloc(&domain_type, 0);
    struct domain *domain = (struct domain *)object;
    if (!domain)
        return NULL;
    domain->strings = PyDict_New();
    domain->categories = domain->strings ? PyDict_New() : NULL;
    domain->attributes = domain->categories ? PyDict_New() : NULL;
    if (!domain->attributes)
        return NULL;
    domain->enabled = true;
    domain->handle = handle;
    domain->name = Py_NewRef(name);
    return MOVE(object);
}

struct domain *domain_find_slowly(PyObject *name)
{
    name = name ? name : Py_None;
    PyObject *known = domains, *found = PyDict_GetItemWithError(known, name);
    if (found && name == Py_None && known == domains)
        default_domain = (struct domain *)found;
    if (found || PyErr_Occurred())
        return (struct domain *)found;
    OWNED *bytes = name == Py_None ? NULL : text_as_bytes(name);
    if (!bytes && name != Py_None)
        return NULL;
    bool is_alias = bytes && strcmp(PyBytes_AS_STRING(bytes), "NVTX") == 0;
    OWNED *made =
        is_alias ? Py_XNewRef(domain_find(NULL)) : create(name, bytes ? PyBytes_AS_STRING(bytes) : NULL);
    struct domain *domain = made ? (struct domain *)PyDict_SetDefault(known, name, made) : NULL;
    if (name == Py_None && known == domains)
        default_domain = domain;
    return domain;
}

void domain_follow_injected_tool(bool is_there)
{
    tool_has_left = !is_there;
    domains = is_there ? injected_domains : first_domains;
    default_domain = NULL;
}

static PyObject *new_string(struct domain *domain, PyObject *text, bool *registered)
{
    OWNED *bytes = is_given(text) ? text_as_bytes(text) : PyBytes_FromString("");
    struct registered_string *string =
        bytes ? PyObject_New(struct registered_string, &registered_string_type) : NULL;
    if (!string)
        return NULL;
    *registered = domain->enabled && PyDict_Size(domain->strings) < MOST_STRINGS &&
                  PyBytes_GET_SIZE(bytes) <= LONGEST_KEPT_STRING;
    string->domain = domain;
    string->string = Py_NewRef(text);
    string->handle = *registered ? nvtxDomainRegisterStringA(domain->handle, PyBytes_AS_STRING(bytes)) : NULL;
    string->bytes = MOVE(bytes);
    return (PyObject *)string;
}

PyObject *domain_register(struct domain *domain, PyObject *text)
{
    // A subclass could hash as it likes, or not at all.
    OWNED *exact = PyUnicode_Check(text) && !PyUnicode_CheckExact(text) ? PyUnicode_FromObject(text) : NULL;
    text = exact ? exact : text;
    PyObject *found = domain->enabled ? PyDict_GetItemWithError(domain->strings, text) : NULL;
    if (found || PyErr_Occurred())
        return Py_XNewRef(found);
    bool registered = false;
    OWNED *string = new_string(domain, text, &registered);
    return registered ? Py_XNewRef(PyDict_SetDefault(domain->strings, text, string)) : MOVE(string);
}

PyObject *domain_category(struct domain *domain, PyObject *name)
{
    PyObject *found = PyDict_GetItemWithError(domain->categories, name);
    if (found || PyErr_Occurred())
        return found;
    OWNED *bytes = text_as_bytes(name);
    LOCKED(domain);
    uint32_t next = (uint32_t)PyDict_Size(domain->categories) + 1;
    OWNED *number = bytes ? PyLong_FromUnsignedLong(next) : NULL;
    found = number ? PyDict_SetDefault(domain->categories, name, number) : NULL;
    if (found && PyLong_AsUnsignedLong(found) == next)
        nvtxDomainNameCategoryA(domain->handle, next, PyBytes_AS_STRING(bytes));
    return found;
}

static PyObject *domain_new(UNUSED PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static const struct signature signature = {"Domain", 0, 1, 1, {NAME}};
    struct arguments given = {0};
    if (!arguments_parse_tuple(&signature, args, keywords, &given))
        return NULL;
    return Py_XNewRef(domain_find(given.of[NAME]));
}

static PyObject *dummy_new(UNUSED PyTypeObject *type, UNUSED PyObject *args, UNUSED PyObject *keywords)
{
    return Py_NewRef(dummy);
}

static void domain_free(PyObject *object)
{
    struct domain *domain = (struct domain *)object;
    Py_XDECREF(domain->name);
    Py_XDECREF(domain->strings);
    Py_XDECREF(domain->categories);
    Py_XDECREF(domain->attributes);
    Py_TYPE(object)->tp_free(object);
}

static PyObject *get_handle(PyObject *self, UNUSED void *closure)
{
    return Py_NewRef(self);
}

static PyObject *get_categories(PyObject *self, UNUSED void *closure)
{
    return PyDict_Copy(((struct domain *)self)->categories);
}

static PyObject *domain_repr(PyObject *self)
{
    return PyUnicode_FromFormat("Domain(%R)", ((struct domain *)self)->name);
}

PyTypeObject domain_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.Domain",
    .tp_doc = "Domain(name=None)\n--\n\nThe calls of one domain, at less cost than the module's functions. "
              "Without a tool this is a DummyDomain.",
    .tp_basicsize = sizeof(struct domain),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = domain_new,
    .tp_dealloc = domain_free,
    .tp_repr = domain_repr,
    .tp_methods = domain_methods,
    .tp_members = (PyMemberDef[]){{"name", T_OBJECT, offsetof(struct domain, name), READONLY, NULL}, {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "handle", .get = get_handle},
                                 {.name = "categories", .get = get_categories},
                                 {0}},
};

PyTypeObject dummy_domain_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.DummyDomain",
    .tp_doc = "Stands for a Domain that no tool records. It only checks its arguments.",
    .tp_basicsize = sizeof(struct domain),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = dummy_new,
    .tp_methods = domain_methods,
};

static PyObject *string_new(UNUSED PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static const char *names[] = {"domain", "string", NULL};
    PyObject *domain, *text = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O:RegisteredString", (char **)names, &domain,
                                     &text) ||
        !argument_check(STRING, text))
        return NULL;
    if (!is_domain(domain))
        return PyErr_Format(PyExc_TypeError, "domain must be a Domain, not %.100s", Py_TYPE(domain)->tp_name);
    return domain_register((struct domain *)domain, text);
}

static void string_free(PyObject *object)
{
    Py_DECREF(((struct registered_string *)object)->string);
    Py_DECREF(((struct registered_string *)object)->bytes);
    PyObject_Free(object);
}

static PyObject *string_repr(PyObject *self)
{
    return PyUnicode_FromFormat("RegisteredString(%R)", ((struct registered_string *)self)->string);
}

static PyObject *string_reduce(PyObject *object, UNUSED PyObject *none)
{
    const struct registered_string *self = (struct registered_string *)object;
    return Py_BuildValue("O(OO)", &registered_string_type, self->domain, self->string);
}

PyTypeObject registered_string_type = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "plait.nvtx.RegisteredString",
    .tp_doc = "RegisteredString(domain, string=None)\n--\n\nA message that the tool already knows. "
              "Domain.get_registered_string makes one.",
    .tp_basicsize = sizeof(struct registered_string),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = string_new,
    .tp_dealloc = string_free,
    .tp_repr = string_repr,
    .tp_methods = (PyMethodDef[]){{"__reduce__", string_reduce, METH_NOARGS, NULL}, {0}},
    .tp_members =
        (PyMemberDef[]){{"string", T_OBJECT, offsetof(struct registered_string, string), READONLY, NULL},
                        {"domain", T_OBJECT, offsetof(struct registered_string, domain), READONLY, NULL},
                        {0}},
    .tp_getset = (PyGetSetDef[]){{.name = "handle", .get = get_handle}, {0}},
};

bool domain_add_to(PyObject *module)
{
    domains = first_domains = PyDict_New();
    if (!first_domains || PyModule_AddType(module, &domain_type) != 0 ||
        PyModule_AddType(module, &dummy_domain_type) != 0 ||
        PyModule_AddType(module, &registered_string_type) != 0)
        return false;
    injected_domains = PyDict_New();
    if (!injected_domains)
        return false;
    dummy = (struct domain *)dummy_domain_type.tp_alloc(&dummy_domain_type, 0);
    return dummy && PyModule_AddObjectRef(module, "dummy_domain", (PyObject *)dummy) == 0;
}
