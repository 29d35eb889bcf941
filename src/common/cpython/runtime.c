#include "common/cpython/runtime.h"

#include "common/cpython/accessor.h"

const char *const cpython_symbol_names[CPYTHON_SYMBOL_COUNT] = {
    [CPYTHON_RUNTIME] = "_PyRuntime",
    [CPYTHON_CODE_TYPE] = "PyCode_Type",
    [CPYTHON_VERSION] = "Py_Version",
    [CPYTHON_IF_PYTHON_2] = "PyString_Type",
    [CPYTHON_SINCE_2_6] = "PyByteArray_Type",
    [CPYTHON_SINCE_2_7] = "PyCapsule_Type",
    [CPYTHON_SINCE_3_5] = "PyCoro_Type",
    [CPYTHON_SINCE_3_6] = "PyAsyncGen_Type",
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
    [CPYTHON_FIRST_INTERPRETER] = "PyInterpreterState_Head",
    [CPYTHON_CURRENT_STATE] = "_PyThreadState_Current",
    [CPYTHON_GET_CURRENT_STATE] = "_PyThreadState_UncheckedGet",
    [CPYTHON_FINALIZING] = "_Py_Finalizing",
    [CPYTHON_RELEASE_GIL] = "PyEval_ReleaseLock",
    [CPYTHON_HASH_SECRET] = "_Py_HashSecret",
};

// Py_Version exists from 3.11. Older releases are told apart by what each added to the C API.
static uint32_t version_by_symbols(const uint64_t *address)
{
    if (address[CPYTHON_IF_PYTHON_2]) {
        if (address[CPYTHON_SINCE_2_7])
            return 0x02070000;
        return address[CPYTHON_SINCE_2_6] ? 0x02060000 : 0;
    }
    static const enum cpython_symbol added[] = {CPYTHON_SINCE_3_5, CPYTHON_SINCE_3_6, CPYTHON_RUNTIME,
                                                CPYTHON_SINCE_3_8, CPYTHON_SINCE_3_9, CPYTHON_SINCE_3_10};
    for (uint32_t minor = 10; minor >= 5; minor--)
        if (address[added[minor - 5]])
            return 3U << 24 | minor << 16;
    return 0;
}

// Before 3.7 the variables are scattered, and some are static.
static bool find_variables_without_runtime(struct cpython_memory *memory, struct cpython_runtime *runtime)
{
    const uint64_t *address = runtime->symbols.address;
    runtime->interpreters = cpython_accessed_variable(memory, address[CPYTHON_FIRST_INTERPRETER]);
    runtime->finalizing = address[CPYTHON_FINALIZING];
    runtime->gil_holder = address[CPYTHON_CURRENT_STATE];
    if (address[CPYTHON_IF_PYTHON_2])
        runtime->gil_lock = cpython_accessed_variable(memory, address[CPYTHON_RELEASE_GIL]);
    return runtime->interpreters && runtime->gil_holder;
}

static bool find_variables(struct cpython_memory *memory, struct cpython_runtime *runtime)
{
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_RUNTIME_STRUCT))
        return find_variables_without_runtime(memory, runtime);
    const struct cpython_offsets *at = &runtime->offsets;
    uint64_t base = runtime->symbols.address[CPYTHON_RUNTIME];
    runtime->interpreters = base + at->runtime_interpreters;
    runtime->finalizing = base + at->runtime_finalizing;
    runtime->gil_holder = at->runtime_gil_holder ? base + at->runtime_gil_holder : 0;
    runtime->collecting = at->runtime_collecting ? base + at->runtime_collecting : 0;
    // The garbage collector's part of _PyRuntime grew within the 3.7 series, and moved all that follows.
    if (!cpython_has_trait(runtime->minor, CPYTHON_HAS_UNSTABLE_RUNTIME_STRUCT))
        return true;
    uint64_t holder = cpython_accessed_variable(memory, runtime->symbols.address[CPYTHON_GET_CURRENT_STATE]);
    if (holder - base < at->runtime_size && holder != runtime->gil_holder) {
        runtime->gil_holder = holder;
        runtime->collecting = 0;
    }
    return true;
}

// Checks our row of offsets against those that the interpreter publishes in _Py_DebugOffsets. The runtime and
// interpreter structures change between patch releases, and every field read from them is published, so those
// offsets are adopted. The other structures also have unpublished fields: there, any difference means that
// the row cannot be trusted.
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
    *out = (struct cpython_runtime){.symbols = *symbols};
    out->free_threaded = address[CPYTHON_IF_FREE_THREADED] != 0;
    out->version = version_by_symbols(address);
    uint64_t data = address[CPYTHON_RUNTIME] ? address[CPYTHON_RUNTIME] : address[CPYTHON_CURRENT_STATE];
    uint64_t word;
    if (data && !memory->read(memory, CPYTHON_SHARED, data, &word, sizeof word))
        return CPYTHON_UNREADABLE;
    if (address[CPYTHON_VERSION])
        out->version = cpython_read_int(memory, CPYTHON_SHARED, address[CPYTHON_VERSION]);
    out->minor = cpython_minor_of(out->version);

    const struct cpython_layout *layout = cpython_layout_find(out->version, out->free_threaded);
    if (!layout || !data)
        return CPYTHON_UNKNOWN_VERSION;
    out->offsets = layout->offsets;
    // Before 3.13, Py_TRACE_REFS puts two more pointers at the start of every object.
    bool agrees = cpython_has_trait(out->minor, CPYTHON_HAS_DEBUG_OFFSETS)
                      ? agree_with_debug_offsets(layout, memory, out)
                      : !address[CPYTHON_IF_TRACING_REFERENCES];
    return agrees && find_variables(memory, out) ? CPYTHON_SUPPORTED : CPYTHON_UNKNOWN_BUILD;
}
