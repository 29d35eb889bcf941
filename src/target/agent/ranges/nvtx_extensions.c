// Implements NVTX's extensions for structured payloads and for counters, by sending their schemas and values
// to the recorder (the plait process). A domain that the user has filtered out has the bit WIRE_EXCLUDED in
// its handle. An event's "label" is a hash of its attributes, and is 0 if the event is not to be recorded.
#include <string.h>

#include "common/base/clock.h"
#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/ticks.h"
#include "target/agent/ranges/labels.h"
#include "target/agent/ranges/nvtx_tool.h"

static uint64_t new_id(void)
{
    static _Atomic uint64_t count;
    return NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START + count++;
}

static void count_loss_unless(bool sent)
{
    if (!sent && channel_is_open())
        channel_shared()->lost_records++;
}

// `out` is all zeros.
static void copy_text(char *out, size_t room, const char *text)
{
    if (text)
        memcpy(out, text, strnlen(text, room - 1));
}

static const void *find_semantics(const nvtxSemanticsHeader_t *header, uint16_t id, size_t size)
{
    for (int steps = 0; header && steps < 16; header = header->next, steps++)
        if (header->semanticId == id && header->structSize >= size)
            return header;
    return NULL;
}

static struct wire_semantics counter_semantics_in(const nvtxSemanticsHeader_t *list)
{
    const nvtxSemanticsCounter_t *given = find_semantics(list, NVTX_SEMANTIC_ID_COUNTERS_V1, sizeof *given);
    if (!given)
        return (struct wire_semantics){0};
    struct wire_semantics semantics = {.is_given = true,
                                       .flags = given->flags,
                                       .scale_numerator = given->unitScaleNumerator,
                                       .scale_denominator = given->unitScaleDenominator};
    copy_text(semantics.unit, sizeof semantics.unit, given->unit);
    return semantics;
}

static uint64_t scope_in(const nvtxSemanticsHeader_t *list)
{
    const nvtxSemanticsScope_t *given = find_semantics(list, NVTX_SEMANTIC_ID_SCOPE_V1, sizeof *given);
    return given ? given->scopeId : NVTX_SCOPE_NONE;
}

static uint64_t register_schema(nvtxDomainHandle_t domain, const nvtxPayloadSchemaAttr_t *given)
{
    if (!given) {
        channel_count_warning(WIRE_NULL_ATTRIBUTES);
        return 0;
    }
#define FIELD(mask, member) (given->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_##mask ? given->member : 0)
    struct wire_schema schema = {nvtx_tool_domain(domain), FIELD(SCHEMA_ID, schemaId), FIELD(TYPE, type),
                                 FIELD(STATIC_SIZE, payloadStaticSize), FIELD(ALIGNMENT, packAlign)};
    const nvtxPayloadSchemaEntry_t *entries = FIELD(ENTRIES, entries);
    size_t limit = FIELD(NUM_ENTRIES, numEntries), count = 0;
#undef FIELD
    schema.id = schema.id ? schema.id : new_id();
    while (entries && count < MIN(limit ? limit : SIZE_MAX, WIRE_MOST_ENTRIES) && entries[count].type)
        count++;

    struct ring_record record;
    bool reserved =
        channel_reserve_blocking(WIRE_SCHEMA, sizeof schema + count * sizeof(struct wire_entry), &record);
    count_loss_unless(reserved);
    if (!reserved)
        return schema.id;
    struct wire_entry *out = mempcpy(record.payload, &schema, sizeof schema);
    for (size_t i = 0; i < count; i++, out++) {
        *out = (struct wire_entry){.flags = entries[i].flags,
                                   .type = entries[i].type,
                                   .detail = entries[i].arrayOrUnionDetail,
                                   .offset = entries[i].offset,
                                   .scope = scope_in(entries[i].semantics),
                                   .semantics = counter_semantics_in(entries[i].semantics)};
        copy_text(out->name, sizeof out->name, entries[i].name);
    }
    channel_commit(&record);
    return schema.id;
}

static uint64_t integer_type_of_size(size_t size)
{
    switch (size) {
    case 1:
        return NVTX_PAYLOAD_ENTRY_TYPE_UINT8;
    case 2:
        return NVTX_PAYLOAD_ENTRY_TYPE_UINT16;
    case 8:
        return NVTX_PAYLOAD_ENTRY_TYPE_INT64;
    default:
        return NVTX_PAYLOAD_ENTRY_TYPE_INT32;
    }
}

// An enumeration is shown as its number.
static uint64_t register_enumeration(nvtxDomainHandle_t domain, const nvtxPayloadEnumAttr_t *given)
{
    size_t size =
        given && given->fieldMask & NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE ? given->sizeOfEnum : sizeof(int);
    const nvtxPayloadSchemaEntry_t entry = {.type = integer_type_of_size(size)};
    const nvtxPayloadSchemaAttr_t schema = {
        .fieldMask = UINT64_MAX,
        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC,
        .entries = &entry,
        .numEntries = 1,
        .schemaId = given && given->fieldMask & NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID ? given->schemaId : 0,
    };
    return register_schema(domain, &schema);
}

static uint64_t register_scope(nvtxDomainHandle_t domain, const nvtxScopeAttr_t *given)
{
    enum { LONGEST_PATH = 255 };
    if (!given) {
        channel_count_warning(WIRE_NULL_ATTRIBUTES);
        return NVTX_SCOPE_NONE;
    }
    struct wire_scope scope = {nvtx_tool_domain(domain), given->scopeId ? given->scopeId : new_id(),
                               given->parentScope};
    const char *path = given->path ? given->path : "";
    count_loss_unless(
        channel_send_blocking(WIRE_SCOPE, &scope, sizeof scope, path, strnlen(path, LONGEST_PATH)));
    return scope.id;
}

static struct range_event describe(uint64_t domain, const nvtxPayloadData_t *parts, size_t count)
{
    if (domain & WIRE_EXCLUDED)
        return (struct range_event){0};
    bool any = parts && count;
    return (struct range_event){labels_intern(&(struct wire_label){.domain = domain}, NULL), any ? count : 0,
                                parts, any ? WIRE_PARTS : WIRE_NO_PAYLOAD};
}

static void mark(nvtxDomainHandle_t domain, const nvtxPayloadData_t *parts, size_t count)
{
    struct range_event event = describe(nvtx_tool_domain(domain), parts, count);
    if (event.label)
        range_stream_mark(&event);
}

static int push(nvtxDomainHandle_t domain, const nvtxPayloadData_t *parts, size_t count)
{
    struct range_event event = describe(nvtx_tool_domain(domain), parts, count);
    return range_stream_push(nvtx_tool_domain(domain), &event, ticks_now());
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxPayloadData_t *parts, size_t count)
{
    struct range_event event = describe(nvtx_tool_domain(domain), parts, count);
    return nvtx_tool_start(nvtx_tool_domain(domain), &event);
}

// A range keeps the payload that it began with.
static int pop(nvtxDomainHandle_t domain, const nvtxPayloadData_t *parts, size_t count)
{
    if (parts && count)
        channel_count_warning(WIRE_PAYLOAD_CUT);
    return range_stream_pop(nvtx_tool_domain(domain));
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t range, const nvtxPayloadData_t *parts, size_t count)
{
    (void)domain;
    if (parts && count)
        channel_count_warning(WIRE_PAYLOAD_CUT);
    nvtx_tool_end(range);
}

static uint8_t is_enabled(nvtxDomainHandle_t domain)
{
    return !(nvtx_tool_domain(domain) & WIRE_EXCLUDED);
}

static int64_t timestamp(void)
{
    return clock_now_ns();
}

static uint64_t register_counter(nvtxDomainHandle_t domain, const nvtxCounterAttr_t *given)
{
    if (!given || given->structSize < sizeof *given) {
        channel_count_warning(WIRE_NULL_ATTRIBUTES);
        return 0;
    }
    const nvtxSemanticsTime_t *time =
        find_semantics(given->semantics, NVTX_SEMANTIC_ID_TIME_V1, sizeof *time);
    struct wire_counter counter = {.domain = nvtx_tool_domain(domain),
                                   .id = given->counterId ? given->counterId : new_id(),
                                   .schema = given->schemaId,
                                   .clock = time ? time->timeDomainId : NVTX_TIMESTAMP_TYPE_NONE,
                                   .scope = given->scopeId,
                                   .semantics = counter_semantics_in(given->semantics)};
    copy_text(counter.name, sizeof counter.name, given->name);
    count_loss_unless(channel_send_blocking(WIRE_COUNTER, &counter, sizeof counter, NULL, 0));
    return counter.id;
}

static void send_count(nvtxDomainHandle_t domain, struct wire_count count, const void *values, size_t size)
{
    count.domain = nvtx_tool_domain(domain);
    if (count.domain & WIRE_EXCLUDED)
        return;
    count.tid = range_stream_tid();
    if (!count.tid)
        return;
    if (size > WIRE_LARGEST_PAYLOAD)
        channel_count_warning(WIRE_PAYLOAD_CUT);
    count.time_ns = clock_now_ns();
    count_loss_unless(channel_send_blocking(WIRE_COUNT, &count, sizeof count, values,
                                            values ? MIN(size, WIRE_LARGEST_PAYLOAD) : 0));
}

static void count_integer(nvtxDomainHandle_t domain, uint64_t id, int64_t value)
{
    send_count(domain, (struct wire_count){.id = id, .schema = NVTX_PAYLOAD_ENTRY_TYPE_INT64}, &value,
               sizeof value);
}

static void count_double(nvtxDomainHandle_t domain, uint64_t id, double value)
{
    send_count(domain, (struct wire_count){.id = id, .schema = NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64}, &value,
               sizeof value);
}

static void count_bytes(nvtxDomainHandle_t domain, uint64_t id, const void *value, size_t size)
{
    send_count(domain, (struct wire_count){.id = id}, value, size);
}

// A counter holds its value between samples anyway.
static void count_nothing(nvtxDomainHandle_t domain, uint64_t id, uint8_t reason)
{
    if (reason == NVTX_COUNTER_SAMPLE_ZERO)
        send_count(domain, (struct wire_count){.id = id, .is_zero = true}, NULL, 0);
}

static void count_batch(nvtxDomainHandle_t domain, const nvtxCounterBatch_t *batch)
{
    if (!batch || !batch->counters)
        return;
    size_t count = batch->timestamps && batch->flags >> 32 == 0 ? batch->timestampsSize / sizeof(int64_t) : 0;
    if (!count || batch->countersSize % count) {
        count_bytes(domain, batch->counterId, batch->counters, batch->countersSize);
        return;
    }
    size_t size = batch->countersSize / count;
    for (size_t i = 0; i < count; i++)
        send_count(domain,
                   (struct wire_count){
                       .id = batch->counterId, .their_time = batch->timestamps[i], .has_their_time = true},
                   (const char *)batch->counters + i * size, size);
}

// Counts a call that plait does not record, for a warning.
static void leave_out(void)
{
    channel_count_warning(WIRE_NVTX_LEFT_OUT);
}

static void *const payloads[] = {
    [NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = register_schema,
    [NVTX3EXT_CBID_nvtxPayloadEnumRegister] = register_enumeration,
    [NVTX3EXT_CBID_nvtxMarkPayload] = mark,
    [NVTX3EXT_CBID_nvtxRangePushPayload] = push,
    [NVTX3EXT_CBID_nvtxRangePopPayload] = pop,
    [NVTX3EXT_CBID_nvtxRangeStartPayload] = start,
    [NVTX3EXT_CBID_nvtxRangeEndPayload] = end,
    [NVTX3EXT_CBID_nvtxDomainIsEnabled] = is_enabled,
    [NVTX3EXT_CBID_nvtxTimestampGet] = timestamp,
    [NVTX3EXT_CBID_nvtxScopeRegister] = register_scope,
    [NVTX3EXT_CBID_nvtxEventSubmit] = leave_out,
    [NVTX3EXT_CBID_nvtxEventBatchSubmit] = leave_out,
};

static void *const counters[] = {
    [NVTX3EXT_CBID_nvtxCounterRegister] = register_counter,
    [NVTX3EXT_CBID_nvtxCounterSampleInt64] = count_integer,
    [NVTX3EXT_CBID_nvtxCounterSampleFloat64] = count_double,
    [NVTX3EXT_CBID_nvtxCounterSample] = count_bytes,
    [NVTX3EXT_CBID_nvtxCounterSampleNoValue] = count_nothing,
    [NVTX3EXT_CBID_nvtxCounterBatchSubmit] = count_batch,
};

// Failure would turn every domain of NVIDIA's Python package off, so an unknown extension succeeds too.
EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);
EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    if (!agent.started || !module || !module->segmentsCount)
        return agent.started;
    bool for_payloads =
        module->moduleId == NVTX_EXT_PAYLOAD_MODULEID && module->compatId == NVTX_EXT_PAYLOAD_COMPATID;
    bool for_counters =
        module->moduleId == NVTX_EXT_COUNTERS_MODULEID && module->compatId == NVTX_EXT_COUNTERS_COMPATID;
    void *const *ours = for_payloads ? payloads : counters;
    size_t count = 0;
    if (for_payloads)
        count = COUNT_OF(payloads);
    else if (for_counters)
        count = COUNT_OF(counters);
    for (size_t id = 0; id < MIN(count, module->segments->slotCount); id++)
        if (ours[id])
            module->segments->functionSlots[id] = (intptr_t)ours[id];
    return true;
}
