#include "cpython/runtime.h"

const char *const cpython_symbol_names[CPYTHON_SYMBOL_COUNT] = {
    [CPYTHON_RUNTIME] = "_PyRuntime",
    [CPYTHON_CODE_TYPE] = "PyCode_Type",
    [CPYTHON_VERSION] = "Py_Version",
    [CPYTHON_SINCE_3_8] = "PyStatus_Ok",
    [CPYTHON_SINCE_3_9] = "PyInterpreterState_Get",
    [CPYTHON_SINCE_3_10] = "Py_NewRef",
    [CPYTHON_IF_FREE_THREADED] = "_Py_DecRefShared",
    [CPYTHON_IF_TRACING_REFERENCES] = "_Py_ForgetReference",
    [CPYTHON_TEXT_FROM_STRING] = "PyUnicode_FromString",
    [CPYTHON_TEXT_AS_UTF8] = "PyUnicode_AsUTF8",
    [CPYTHON_GET_ATTRIBUTE] = "PyObject_GenericGetAttr",
    [CPYTHON_CLEAR_ERROR] = "PyErr_Clear",
    [CPYTHON_RELEASE] = "Py_DecRef",
    [CPYTHON_GET_ALLOCATOR] = "PyMem_GetAllocator",
    [CPYTHON_SET_ALLOCATOR] = "PyMem_SetAllocator",
    [CPYTHON_IS_INITIALIZED] = "Py_IsInitialized",
    [CPYTHON_OWN_THREAD_STATE] = "PyGILState_GetThisThreadState",
};

// Py_Version exists from 3.11. Older releases are told apart by what each added to the C API.
static uint32_t version_by_symbols(const uint64_t *address)
{
    uint32_t minor = address[CPYTHON_SINCE_3_10] ? 10 : address[CPYTHON_SINCE_3_9] ? 9 : 8;
    return address[CPYTHON_SINCE_3_8] ? 3U << 24 | minor << 16 : 0;
}

// The runtime and interpreter structures change between patch releases, and every field read from
// them is stated, so those are taken as stated. The other structures also have fields that are not
// stated: there, any difference means that the row cannot be trusted.
static bool agree_with_debug_offsets(const struct cpython_layout *layout, struct cpython_memory *memory,
                                     struct cpython_runtime *runtime)
{
    uint64_t table = runtime->symbols.address[CPYTHON_RUNTIME];
    char cookie[8];
    if (!memory->read(memory, CPYTHON_SHARED, table, cookie, sizeof cookie) ||
        memcmp(cookie, "xdebugpy", sizeof cookie) != 0)
        return false;
    for (size_t field = 0; field < sizeof layout->offsets; field += sizeof(uint32_t)) {
        uint32_t place = (uint32_t)cpython_int_in((const unsigned char *)&layout->stated_at, (uint32_t)field);
        if (!place)
            continue;
        uint32_t stated = cpython_read_int(memory, CPYTHON_SHARED, table + place);
        unsigned char *ours = (unsigned char *)&runtime->offsets + field;
        if (field < offsetof(struct cpython_offsets, thread_next))
            memcpy(ours, &stated, sizeof stated);
        else if (memcmp(ours, &stated, sizeof stated) != 0)
            return false;
    }
    return true;
}

enum cpython_support cpython_identify(const struct cpython_symbols *symbols, struct cpython_memory *memory,
                                      struct cpython_runtime *out)
{
    const uint64_t *address = symbols->address;
    out->symbols = *symbols;
    out->free_threaded = address[CPYTHON_IF_FREE_THREADED] != 0;
    out->version = version_by_symbols(address);
    uint64_t first_word;
    if (address[CPYTHON_RUNTIME] &&
        !memory->read(memory, CPYTHON_SHARED, address[CPYTHON_RUNTIME], &first_word, sizeof first_word))
        return CPYTHON_UNREADABLE;
    if (address[CPYTHON_VERSION])
        out->version = cpython_read_int(memory, CPYTHON_SHARED, address[CPYTHON_VERSION]);
    out->minor = out->version >> 16 & 0xff;

    const struct cpython_layout *layout = cpython_layout_find(out->minor, out->free_threaded);
    if (!layout || out->version >> 24 != 3 || !address[CPYTHON_RUNTIME])
        return CPYTHON_UNKNOWN_VERSION;
    out->offsets = layout->offsets;
    // Before 3.13, Py_TRACE_REFS puts two more pointers at the start of every object.
    bool agrees = out->minor >= 13 ? agree_with_debug_offsets(layout, memory, out)
                                   : !address[CPYTHON_IF_TRACING_REFERENCES];
    return agrees ? CPYTHON_SUPPORTED : CPYTHON_UNKNOWN_BUILD;
}
