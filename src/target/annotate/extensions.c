// Exposes NVTX's calls for schemas and counters to Python unchanged. The Python modules decide what goes into
// them.
#include "target/annotate/domain.h"

static int to_handle(PyObject *object, void *out)
{
    if (!is_domain(object)) {
        PyErr_SetString(PyExc_TypeError, "domain must be a Domain");
        return false;
    }
    *(nvtxDomainHandle_t *)out = ((struct domain *)object)->handle;
    return true;
}

// From None, or (flags, unit, numerator, denominator, limit type, the bits of both limits).
static int to_semantics(PyObject *object, void *out)
{
    nvtxSemanticsCounter_t *semantics = out;
    *semantics = (nvtxSemanticsCounter_t){0};
    if (object == Py_None)
        return true;
    Py_ssize_t unit_size;
    semantics->header = (nvtxSemanticsHeader_t){sizeof *semantics, NVTX_SEMANTIC_ID_COUNTERS_V1,
                                                NVTX_COUNTER_SEMANTIC_VERSION, NULL};
    return PyArg_ParseTuple(object, "Kz#KKLKK", &semantics->flags, &semantics->unit, &unit_size,
                            &semantics->unitScaleNumerator, &semantics->unitScaleDenominator,
                            &semantics->limitType, &semantics->min.u64, &semantics->max.u64);
}

static const nvtxSemanticsHeader_t *header_of(const nvtxSemanticsCounter_t *semantics)
{
    return semantics->header.structSize ? &semantics->header : NULL;
}

static void drop_python_memory(void *variable)
{
    PyMem_Free(*(void **)variable);
}

static PyObject *register_schema(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    nvtxPayloadSchemaAttr_t schema = {0};
    PyObject *described;
    if (!PyArg_ParseTuple(args, "O&KnO!", to_handle, &domain, &schema.flags, &schema.payloadStaticSize,
                          &PyTuple_Type, &described))
        return NULL;
    schema.numEntries = (size_t)PyTuple_GET_SIZE(described);
    SCOPED(drop_python_memory)
    nvtxPayloadSchemaEntry_t *entries = PyMem_Calloc(schema.numEntries + 1, sizeof *entries);
    SCOPED(drop_python_memory)
    nvtxSemanticsCounter_t *semantics = PyMem_Calloc(schema.numEntries + 1, sizeof *semantics);
    if (!entries || !semantics)
        return PyErr_NoMemory();
    for (size_t i = 0; i < schema.numEntries; i++) {
        nvtxPayloadSchemaEntry_t *entry = &entries[i];
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(described, (Py_ssize_t)i), "KzKKKO&", &entry->type,
                              &entry->name, &entry->flags, &entry->arrayOrUnionDetail, &entry->offset,
                              to_semantics, &semantics[i]))
            return NULL;
        entry->semantics = header_of(&semantics[i]);
    }
    schema.entries = entries;
    schema.type =
        schema.payloadStaticSize ? NVTX_PAYLOAD_SCHEMA_TYPE_STATIC : NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC;
    schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                       NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                       (schema.payloadStaticSize ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE : 0) |
                       (schema.flags ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_FLAGS : 0);
    return PyLong_FromUnsignedLongLong(nvtxPayloadSchemaRegister(domain, &schema));
}

static PyObject *register_scope(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    nvtxScopeAttr_t scope = {.structSize = sizeof scope};
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O&y#", to_handle, &domain, &scope.path, &size))
        return NULL;
    return PyLong_FromUnsignedLongLong(nvtxScopeRegister(domain, &scope));
}

static PyObject *register_counter(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    nvtxCounterAttr_t counter = {.structSize = sizeof counter};
    nvtxSemanticsTime_t time = {
        .header = {sizeof time, NVTX_SEMANTIC_ID_TIME_V1, NVTX_TIME_SEMANTIC_VERSION, NULL}};
    nvtxSemanticsCounter_t semantics;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O&Kz#z#KKO&", to_handle, &domain, &counter.schemaId, &counter.name, &size,
                          &counter.description, &size, &counter.scopeId, &time.timeDomainId, to_semantics,
                          &semantics))
        return NULL;
    time.header.next = header_of(&semantics);
    counter.semantics = &time.header;
    return PyLong_FromUnsignedLongLong(nvtxCounterRegister(domain, &counter));
}

static PyObject *sample(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    unsigned long long counter;
    PyObject *value;
    if (!PyArg_ParseTuple(args, "O&KO", to_handle, &domain, &counter, &value))
        return NULL;
    if (PyFloat_Check(value)) {
        nvtxCounterSampleFloat64(domain, counter, PyFloat_AS_DOUBLE(value));
    } else if (PyBytes_Check(value)) {
        nvtxCounterSample(domain, counter, PyBytes_AS_STRING(value), (size_t)PyBytes_GET_SIZE(value));
    } else {
        long long integer = PyLong_AsLongLong(value);
        if (PyErr_Occurred())
            return NULL;
        nvtxCounterSampleInt64(domain, counter, integer);
    }
    Py_RETURN_NONE;
}

static PyObject *sample_no_value(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    unsigned long long counter;
    unsigned char reason;
    if (!PyArg_ParseTuple(args, "O&Kb", to_handle, &domain, &counter, &reason))
        return NULL;
    nvtxCounterSampleNoValue(domain, counter, reason);
    Py_RETURN_NONE;
}

static PyObject *submit_batch(UNUSED PyObject *module, PyObject *args)
{
    nvtxDomainHandle_t domain;
    nvtxCounterBatch_t batch = {0};
    if (!PyArg_ParseTuple(args, "O&Ky#y#", to_handle, &domain, &batch.counterId, &batch.counters,
                          &batch.countersSize, &batch.timestamps, &batch.timestampsSize))
        return NULL;
    nvtxCounterBatchSubmit(domain, &batch);
    Py_RETURN_NONE;
}

PyMethodDef extension_functions[] = {
    {"register_schema", register_schema, METH_VARARGS, NULL},
    {"register_scope", register_scope, METH_VARARGS, NULL},
    {"register_counter", register_counter, METH_VARARGS, NULL},
    {"sample", sample, METH_VARARGS, NULL},
    {"sample_no_value", sample_no_value, METH_VARARGS, NULL},
    {"submit_batch", submit_batch, METH_VARARGS, NULL},
    {0},
};
