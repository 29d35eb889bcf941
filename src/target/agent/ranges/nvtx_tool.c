#include "target/agent/ranges/nvtx_tool.h"

#include <pthread.h>
#include <string.h>

#include "common/base/numbers.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/ticks.h"
#include "target/agent/ranges/labels.h"

enum { EXCLUDED_RANGE = 1 };

static atomic_bool attached;

bool nvtx_tool_is_attached(void)
{
    return attached;
}

uint64_t nvtx_tool_domain(nvtxDomainHandle_t domain)
{
    return domain ? (uint64_t)domain : labels_default_domain();
}

__attribute__((noinline)) static uint64_t intern_wide(const struct wire_label *label, const wchar_t *message)
{
    struct labels_text narrow;
    return labels_intern(label, labels_narrow(message, &narrow));
}

static struct range_event payload_of(const nvtxEventAttributes_t *given)
{
    switch (given->payloadType) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        return (struct range_event){.payload = WIRE_UNSIGNED, .value = given->payload.ullValue};
    case NVTX_PAYLOAD_TYPE_INT64:
        return (struct range_event){.payload = WIRE_SIGNED, .value = given->payload.ullValue};
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        return (struct range_event){.payload = WIRE_DOUBLE, .value = given->payload.ullValue};
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        return (struct range_event){.payload = WIRE_SIGNED, .value = given->payload.uiValue};
    case NVTX_PAYLOAD_TYPE_INT32:
        return (struct range_event){.payload = WIRE_SIGNED,
                                    .value = (uint64_t)(int64_t)given->payload.iValue};
    case NVTX_PAYLOAD_TYPE_FLOAT:
        return (struct range_event){.payload = WIRE_DOUBLE, .value = double_to_bits(given->payload.fValue)};
    case NVTX_PAYLOAD_TYPE_EXT:
        if (given->payload.ullValue && given->reserved0 > 0)
            return (struct range_event){.payload = WIRE_PARTS,
                                        .value = (uint64_t)given->reserved0,
                                        .parts = (const void *)given->payload.ullValue};
        __attribute__((fallthrough));
    default:
        return (struct range_event){0};
    }
}

// The caller's structure may be of an older, shorter version. `event` is all zeros. Nothing here copies
// a structure that was just filled in, which stalls the processor for longer than all the rest takes.
static inline void describe(uint64_t domain, const nvtxEventAttributes_t *given, struct range_event *event)
{
    if (domain & WIRE_EXCLUDED)
        return;
    nvtxEventAttributes_t padded;
    if (__builtin_expect(!given || given->size < sizeof padded, false)) {
        padded = (nvtxEventAttributes_t){0};
        if (given)
            memcpy(&padded, given, given->size & ~7U);
        else
            channel_count_warning(WIRE_NULL_ATTRIBUTES);
        given = &padded;
    }
    bool has_color = given->colorType == NVTX_COLOR_ARGB;
    const struct wire_label label = {
        .domain = domain,
        .registered =
            given->messageType == NVTX_MESSAGE_TYPE_REGISTERED ? (uint64_t)given->message.registered : 0,
        .category = given->category,
        .color = has_color ? given->color : 0,
        .has_color = has_color,
    };
    if (given->payloadType)
        *event = payload_of(given);
    event->label =
        given->messageType == NVTX_MESSAGE_TYPE_UNICODE
            ? intern_wide(&label, given->message.unicode)
            : labels_intern(&label,
                            given->messageType == NVTX_MESSAGE_TYPE_ASCII ? given->message.ascii : NULL);
}

__attribute__((flatten)) static int domain_push(nvtxDomainHandle_t handle,
                                                const nvtxEventAttributes_t *attributes)
{
    uint64_t ticks = ticks_now();
    uint64_t domain = nvtx_tool_domain(handle);
    struct range_event event = {0};
    describe(domain, attributes, &event);
    return range_stream_push(domain, &event, ticks);
}

__attribute__((flatten)) static int domain_pop(nvtxDomainHandle_t handle)
{
    return range_stream_pop(nvtx_tool_domain(handle));
}

static void domain_mark(nvtxDomainHandle_t handle, const nvtxEventAttributes_t *attributes)
{
    struct range_event event = {0};
    describe(nvtx_tool_domain(handle), attributes, &event);
    if (event.label)
        range_stream_mark(&event);
}

// The id includes the pid, so that an id which a fork child inherits cannot equal one of its own.
uint64_t nvtx_tool_start(uint64_t domain, const struct range_event *event)
{
    static _Atomic uint64_t count;
    if (domain & WIRE_EXCLUDED)
        return EXCLUDED_RANGE;
    uint64_t range =
        (uint64_t)agent.pid << WIRE_PID_SHIFT | (++count & ((UINT64_C(1) << WIRE_PID_SHIFT) - 1));
    range_stream_send(WIRE_START, range, event);
    return range;
}

void nvtx_tool_end(uint64_t range)
{
    if (range != EXCLUDED_RANGE)
        range_stream_send(WIRE_END, range, NULL);
}

static nvtxRangeId_t domain_start(nvtxDomainHandle_t handle, const nvtxEventAttributes_t *attributes)
{
    uint64_t domain = nvtx_tool_domain(handle);
    struct range_event event = {0};
    describe(domain, attributes, &event);
    return nvtx_tool_start(domain, &event);
}

static void domain_end(nvtxDomainHandle_t handle, nvtxRangeId_t range)
{
    (void)handle;
    nvtx_tool_end(range);
}

// The default domain's functions come in three forms each.
#define MESSAGE(type, member, text) \
    (&(nvtxEventAttributes_t){ \
        .size = sizeof(nvtxEventAttributes_t), .messageType = (type), .message.member = (text)})
#define THREE_FORMS(result, give, name) \
    static result name##_ex(const nvtxEventAttributes_t *attributes) \
    { \
        give domain_##name(NULL, attributes); \
    } \
    __attribute__((flatten)) static result name##_narrow(const char *text) \
    { \
        give domain_##name(NULL, MESSAGE(NVTX_MESSAGE_TYPE_ASCII, ascii, text)); \
    } \
    static result name##_wide(const wchar_t *text) \
    { \
        give domain_##name(NULL, MESSAGE(NVTX_MESSAGE_TYPE_UNICODE, unicode, text)); \
    }

THREE_FORMS(int, return, push)
THREE_FORMS(nvtxRangeId_t, return, start)
THREE_FORMS(void, , mark)

__attribute__((flatten)) static int pop(void)
{
    return domain_pop(NULL);
}

#define NARROW(text) labels_narrow(text, &(struct labels_text){0})

static void domain_name_category(nvtxDomainHandle_t handle, uint32_t category, const char *name)
{
    labels_name_category(nvtx_tool_domain(handle), category, name);
}

static void domain_name_category_wide(nvtxDomainHandle_t handle, uint32_t category, const wchar_t *name)
{
    domain_name_category(handle, category, NARROW(name));
}

static void name_category(uint32_t category, const char *name)
{
    domain_name_category(NULL, category, name);
}

static void name_category_wide(uint32_t category, const wchar_t *name)
{
    domain_name_category(NULL, category, NARROW(name));
}

// Many programs pass pthread_self() for the kernel's id.
static void name_thread(uint32_t tid, const char *name)
{
    uint32_t own = (uint32_t)range_stream_tid();
    labels_name_thread(tid == (uint32_t)pthread_self() ? own : tid, name);
}

static void name_thread_wide(uint32_t tid, const wchar_t *name)
{
    name_thread(tid, NARROW(name));
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t handle, const char *text)
{
    return (nvtxStringHandle_t)(nvtx_tool_domain(handle) & WIRE_EXCLUDED ? WIRE_EXCLUDED
                                                                         : labels_register(text));
}

static nvtxStringHandle_t register_string_wide(nvtxDomainHandle_t handle, const wchar_t *text)
{
    return register_string(handle, NARROW(text));
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    return (nvtxDomainHandle_t)labels_domain(name);
}

static nvtxDomainHandle_t create_domain_wide(const wchar_t *name)
{
    return create_domain(NARROW(name));
}

// Destroying a domain is left out: NVIDIA's Python package does that to domains that are still in use.
static void *const core[NVTX_CBID_CORE_SIZE] = {
    [NVTX_CBID_CORE_MarkEx] = mark_ex,
    [NVTX_CBID_CORE_MarkA] = mark_narrow,
    [NVTX_CBID_CORE_MarkW] = mark_wide,
    [NVTX_CBID_CORE_RangeStartEx] = start_ex,
    [NVTX_CBID_CORE_RangeStartA] = start_narrow,
    [NVTX_CBID_CORE_RangeStartW] = start_wide,
    [NVTX_CBID_CORE_RangeEnd] = nvtx_tool_end,
    [NVTX_CBID_CORE_RangePushEx] = push_ex,
    [NVTX_CBID_CORE_RangePushA] = push_narrow,
    [NVTX_CBID_CORE_RangePushW] = push_wide,
    [NVTX_CBID_CORE_RangePop] = pop,
    [NVTX_CBID_CORE_NameCategoryA] = name_category,
    [NVTX_CBID_CORE_NameCategoryW] = name_category_wide,
    [NVTX_CBID_CORE_NameOsThreadA] = name_thread,
    [NVTX_CBID_CORE_NameOsThreadW] = name_thread_wide,
};

static void *const with_domains[NVTX_CBID_CORE2_SIZE] = {
    [NVTX_CBID_CORE2_DomainMarkEx] = domain_mark,
    [NVTX_CBID_CORE2_DomainRangeStartEx] = domain_start,
    [NVTX_CBID_CORE2_DomainRangeEnd] = domain_end,
    [NVTX_CBID_CORE2_DomainRangePushEx] = domain_push,
    [NVTX_CBID_CORE2_DomainRangePop] = domain_pop,
    [NVTX_CBID_CORE2_DomainNameCategoryA] = domain_name_category,
    [NVTX_CBID_CORE2_DomainNameCategoryW] = domain_name_category_wide,
    [NVTX_CBID_CORE2_DomainRegisterStringA] = register_string,
    [NVTX_CBID_CORE2_DomainRegisterStringW] = register_string_wide,
    [NVTX_CBID_CORE2_DomainCreateA] = create_domain,
    [NVTX_CBID_CORE2_DomainCreateW] = create_domain_wide,
};

static void fill_in(const NvtxExportTableCallbacks *client, NvtxCallbackModule module, void *const *ours,
                    size_t count)
{
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!client->GetModuleFunctionTable(module, &table, &size) || !table)
        return;
    for (size_t id = 1; id < MIN(size, count); id++)
        if (ours[id] && table[id])
            *table[id] = (NvtxFunctionPointer)ours[id];
}

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);
EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *client = get_table(NVTX_ETID_CALLBACKS);
    const NvtxExportTableVersionInfo *version = get_table(NVTX_ETID_VERSIONINFO);
    if (!agent.started || !client || client->struct_size < sizeof *client)
        return false;
    if (version && version->struct_size >= sizeof *version && version->SetInjectionNvtxVersion)
        version->SetInjectionNvtxVersion(NVTX_VERSION);
    fill_in(client, NVTX_CB_MODULE_CORE, core, COUNT_OF(core));
    fill_in(client, NVTX_CB_MODULE_CORE2, with_domains, COUNT_OF(with_domains));
    attached = true;
    return true;
}
