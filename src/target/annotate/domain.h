// The Python objects for NVTX's domains, and the strings and categories that are registered in them. There is
// one object for each name, and it is never freed. Where no NVTX tool wants a domain, it is the one
// DummyDomain.
#pragma once
#include "target/annotate/arguments.h"
#include "target/annotate/injected_tool.h"

struct domain {
    PyObject ob_base;
    bool enabled;
    nvtxDomainHandle_t handle;
    PyObject *name;
    PyObject *strings, *categories; // dicts from which nothing is ever removed
    PyObject *attributes;           // a dict, under the domain's lock
};

// Once a domain has very many strings, further ones have no handle and go to the tool as text.
struct registered_string {
    PyObject ob_base;
    struct domain *domain;
    PyObject *string, *bytes;
    nvtxStringHandle_t handle;
};

extern PyTypeObject domain_type, dummy_domain_type, registered_string_type;
extern PyMethodDef domain_methods[];
extern struct domain *_Atomic default_domain;

struct domain *domain_find_slowly(PyObject *name);
// Call this when plait attaches to the running process or leaves it. Existing Domain objects stay as they
// are. From now on, names lead to enabled domains if it `is_there`, and else to the dummy.
void domain_follow_injected_tool(bool is_there);

// Borrowed. `name` may be NULL or None.
static inline struct domain *domain_find(PyObject *name)
{
    injected_tool_check();
    struct domain *known =
        is_given(name) ? NULL : atomic_load_explicit(&default_domain, memory_order_acquire);
    return known ? known : domain_find_slowly(name);
}

static inline bool is_domain(PyObject *object)
{
    return Py_IS_TYPE(object, &domain_type) || Py_IS_TYPE(object, &dummy_domain_type);
}

// A new reference to a registered string. `text` is str or bytes.
PyObject *domain_register(struct domain *domain, PyObject *text);
// Borrowed: the category's number.
PyObject *domain_category(struct domain *domain, PyObject *name);

// str or bytes as bytes, whatever surrogates it holds.
PyObject *text_as_bytes(PyObject *text);
