#include "target/agent/python/python_api.h"

#include "target/agent/core/libc.h"

#include <dlfcn.h>
#include <stddef.h>

struct python_api api;

void *python_api_symbol(const char *name)
{
    void *address = dlsym(RTLD_DEFAULT, name);
    if (!address)
        libc_forget_failure();
    return address;
}

bool python_api_find(void)
{
    bool whole = true;
#define FIND(result, name, ...) whole = whole && (api.name = python_api_symbol(#name)) != NULL;
    PYTHON_API(FIND)
    return whole;
}

python_object *python_api_attribute(python_object *object, const char *name)
{
    python_object *value = object ? api.PyObject_GetAttrString(object, name) : NULL;
    if (!value)
        api.PyErr_Clear();
    return value;
}

const char *python_api_text(python_object *text)
{
    const char *bytes = text ? api.PyUnicode_AsUTF8(text) : NULL;
    if (!bytes)
        api.PyErr_Clear();
    return bytes ? bytes : "";
}
