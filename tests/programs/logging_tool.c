// An NVTX tool that prints every event, with handles resolved, so that two clients can be compared.
#define NVTX_NO_IMPL
#include <inttypes.h>
#include <nvtx3/nvToolsExtCounters.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <nvtx3/nvToolsExtSemanticsCounters.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SAY(...) ((void)printf(__VA_ARGS__), (void)fflush(stdout))

static uint64_t last_id = UINT64_C(1) << 32;

static const char *name_of(nvtxDomainHandle_t domain)
{
    return domain ? (const char *)domain : "(default)";
}

static void say_bytes(const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        SAY("%02x", ((const unsigned char *)bytes)[i]);
}

static void say_event(const char *what, nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    SAY("%s %s message=%d:%s color=%d:%08x category=%u payload=%x:", what, name_of(domain),
        event->messageType, event->messageType ? event->message.ascii : "", event->colorType, event->color,
        event->category, event->payloadType);
    if ((uint32_t)event->payloadType == NVTX_PAYLOAD_TYPE_EXT) {
        const nvtxPayloadData_t *part = (const nvtxPayloadData_t *)event->payload.ullValue;
        SAY("%" PRIx64 ":", part->schemaId);
        say_bytes(part->payload, part->size);
    } else if (event->payloadType) {
        say_bytes(&event->payload, sizeof event->payload);
    }
    SAY("\n");
}

static void mark(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    say_event("mark", domain, event);
}

static int push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    say_event("push", domain, event);
    return -1;
}

static int pop(nvtxDomainHandle_t domain)
{
    SAY("pop %s\n", name_of(domain));
    return -1;
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    say_event("start", domain, event);
    return ++last_id;
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t range)
{
    SAY("end %s %" PRIx64 "\n", name_of(domain), range);
}

static void *create_domain(const char *name)
{
    return strdup(name);
}

static void *register_string(nvtxDomainHandle_t domain, const char *text)
{
    SAY("register %s %s\n", name_of(domain), text);
    return strdup(text);
}

static void name_category(nvtxDomainHandle_t domain, uint32_t category, const char *name)
{
    SAY("category %s %u %s\n", name_of(domain), category, name);
}

static void say_semantics(const nvtxSemanticsHeader_t *header)
{
    for (; header; header = header->next) {
        const nvtxSemanticsCounter_t *counter = (const nvtxSemanticsCounter_t *)header;
        if (header->semanticId == NVTX_SEMANTIC_ID_COUNTERS_V1)
            SAY(" unit=%s flags=%" PRIx64 " limits=%" PRId64 ":%" PRIx64, counter->unit, counter->flags,
                counter->limitType, counter->flags & NVTX_COUNTER_FLAG_LIMIT_MAX ? counter->max.u64 : 0);
    }
}

static uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *schema)
{
    SAY("schema %s mask=%" PRIx64 " type=%" PRIu64, name_of(domain), schema->fieldMask, schema->type);
    for (const nvtxPayloadSchemaEntry_t *entry = schema->entries;
         entry < schema->entries + schema->numEntries; entry++) {
        SAY(" [%s %" PRIx64 " %" PRIx64 " %" PRIu64 " %" PRIu64 "]", entry->name ? entry->name : "",
            entry->type, entry->flags, entry->arrayOrUnionDetail, entry->offset);
        say_semantics(entry->semantics);
    }
    SAY("\n");
    return ++last_id;
}

static uint64_t register_counter(nvtxDomainHandle_t domain, const nvtxCounterAttr_t *counter)
{
    SAY("counter %s %s %" PRIx64, name_of(domain), counter->name, counter->schemaId);
    say_semantics(counter->semantics);
    SAY("\n");
    return ++last_id;
}

static void sample(nvtxDomainHandle_t domain, uint64_t counter, const void *value, size_t size)
{
    SAY("sample %s %" PRIx64 " ", name_of(domain), counter);
    say_bytes(value, size);
    SAY("\n");
}

static void sample_integer(nvtxDomainHandle_t domain, uint64_t counter, int64_t value)
{
    sample(domain, counter, &value, sizeof value);
}

static void sample_double(nvtxDomainHandle_t domain, uint64_t counter, double value)
{
    sample(domain, counter, &value, sizeof value);
}

static void submit(nvtxDomainHandle_t domain, const nvtxCounterBatch_t *batch)
{
    sample(domain, batch->counterId, batch->counters, batch->countersSize);
    sample(domain, batch->counterId, batch->timestamps, batch->timestampsSize);
}

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *client = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table;
    unsigned size;
    client->GetModuleFunctionTable(NVTX_CB_MODULE_CORE2, &table, &size);
    *table[NVTX_CBID_CORE2_DomainMarkEx] = (NvtxFunctionPointer)mark;
    *table[NVTX_CBID_CORE2_DomainRangePushEx] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE2_DomainRangePop] = (NvtxFunctionPointer)pop;
    *table[NVTX_CBID_CORE2_DomainRangeStartEx] = (NvtxFunctionPointer)start;
    *table[NVTX_CBID_CORE2_DomainRangeEnd] = (NvtxFunctionPointer)end;
    *table[NVTX_CBID_CORE2_DomainCreateA] = (NvtxFunctionPointer)create_domain;
    *table[NVTX_CBID_CORE2_DomainRegisterStringA] = (NvtxFunctionPointer)register_string;
    *table[NVTX_CBID_CORE2_DomainNameCategoryA] = (NvtxFunctionPointer)name_category;
    return 1;
}

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    intptr_t *slots = module->segments->functionSlots;
    if (module->moduleId == NVTX_EXT_PAYLOAD_MODULEID) {
        slots[NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)register_schema;
    } else if (module->moduleId == NVTX_EXT_COUNTERS_MODULEID) {
        slots[NVTX3EXT_CBID_nvtxCounterRegister] = (intptr_t)register_counter;
        slots[NVTX3EXT_CBID_nvtxCounterSampleInt64] = (intptr_t)sample_integer;
        slots[NVTX3EXT_CBID_nvtxCounterSampleFloat64] = (intptr_t)sample_double;
        slots[NVTX3EXT_CBID_nvtxCounterSample] = (intptr_t)sample;
        slots[NVTX3EXT_CBID_nvtxCounterBatchSubmit] = (intptr_t)submit;
    }
    return 1;
}
