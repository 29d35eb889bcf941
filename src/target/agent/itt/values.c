// Implements the counters and the metadata of Intel's ITT annotation API. Both are sent in the form of NVTX's
// typed payloads. Metadata is attached to an ITT task, or else to the whole run. A domain that the user has
// filtered out has the bit WIRE_EXCLUDED in its hash.
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "common/wire/nvtx_types.h"
#include "target/agent/core/agent.h"
#include "target/agent/core/channel.h"
#include "target/agent/itt/handles.h"
#include "target/agent/ranges/labels.h"
#include "target/agent/ranges/range_stream.h"

struct number_type {
    uint64_t schema;
    size_t size;
};

// Its size is 0 if it is unknown.
static struct number_type type_of(int type)
{
    static const struct number_type types[] = {
        [ITT_U64] = {NVTX_PAYLOAD_ENTRY_TYPE_UINT64, 8},
        [ITT_S64] = {NVTX_PAYLOAD_ENTRY_TYPE_INT64, 8},
        [ITT_U32] = {NVTX_PAYLOAD_ENTRY_TYPE_UINT32, 4},
        [ITT_S32] = {NVTX_PAYLOAD_ENTRY_TYPE_INT32, 4},
        [ITT_U16] = {NVTX_PAYLOAD_ENTRY_TYPE_UINT16, 2},
        [ITT_S16] = {NVTX_PAYLOAD_ENTRY_TYPE_INT16, 2},
        [ITT_FLOAT] = {NVTX_PAYLOAD_ENTRY_TYPE_FLOAT32, 4},
        [ITT_DOUBLE] = {NVTX_PAYLOAD_ENTRY_TYPE_FLOAT64, 8},
    };
    return types[(unsigned)type < COUNT_OF(types) ? type : ITT_UNTYPED];
}

// The recorder (the plait process) keeps the value, since changes from several threads would race here.
static void send_count(struct itt_counter *counter, enum wire_counting counting, struct number_type type,
                       const void *value)
{
    if (!counter || !counter->name || !value || !channel_is_open())
        return;
    struct wire_count count = {.domain =
                                   labels_domain(counter->domain ? counter->domain : ITT_DEFAULT_DOMAIN),
                               .id = hash_bytes(0, counter->name, strlen(counter->name)),
                               .schema = type.schema,
                               .counting = (uint8_t)counting};
    if (count.domain & WIRE_EXCLUDED)
        return;
    count.tid = range_stream_tid();
    if (!count.tid)
        return;
    // The handle's spare field remembers that the counter's name has been sent.
    if (counter->ours != count.id) {
        struct wire_counter definition = {.domain = count.domain, .id = count.id};
        memcpy(definition.name, counter->name, strnlen(counter->name, sizeof definition.name - 1));
        if (channel_send_blocking(WIRE_COUNTER, &definition, sizeof definition, NULL, 0))
            counter->ours = count.id;
    }
    count.time_ns = clock_now_ns();
    if (!channel_send_blocking(WIRE_COUNT, &count, sizeof count, value, type.size) && channel_is_open())
        channel_shared()->lost_records++;
}

static void set_counter(struct itt_counter *counter, const void *value)
{
    send_count(counter, WIRE_SETS, type_of(counter && counter->type ? counter->type : ITT_U64), value);
}

static void add_to_counter(struct itt_counter *counter, uint64_t change)
{
    send_count(counter, WIRE_ADDS, type_of(ITT_S64), &change);
}

static void take_from_counter(struct itt_counter *counter, uint64_t change)
{
    add_to_counter(counter, -change);
}

static void increment(struct itt_counter *counter)
{
    add_to_counter(counter, 1);
}

static void decrement(struct itt_counter *counter)
{
    take_from_counter(counter, 1);
}

static struct itt_counter *create_counter(const char *name, const char *domain)
{
    return itt_handles_counter(name, domain, ITT_U64);
}

static struct itt_counter *create_in_domain(const struct itt_domain *domain, const char *name, int type)
{
    return itt_handles_counter(name, domain ? domain->name.text : NULL, type);
}

static void add_by_name(const struct itt_domain *domain, const struct itt_string *name, uint64_t change)
{
    add_to_counter(create_in_domain(domain, itt_text(name), ITT_U64), change);
}

static void take_by_name(const struct itt_domain *domain, const struct itt_string *name, uint64_t change)
{
    add_by_name(domain, name, -change);
}

static void increment_by_name(const struct itt_domain *domain, const struct itt_string *name)
{
    add_by_name(domain, name, 1);
}

static void decrement_by_name(const struct itt_domain *domain, const struct itt_string *name)
{
    take_by_name(domain, name, 1);
}

// `id` is NULL for metadata that is no task's.
static void describe(const struct itt_domain *domain, const struct itt_id *id, const char *key,
                     nvtxPayloadData_t value)
{
    uint64_t hash = itt_handles_hash_of(domain);
    key = key ? key : "text";
    const nvtxPayloadData_t parts[] = {{NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, strlen(key), key}, value};
    if (!(hash & WIRE_EXCLUDED))
        range_stream_send(id ? WIRE_DESCRIBE : WIRE_DESCRIBE_RUN, id ? itt_handles_range(hash, id) : 0,
                          &(struct range_event){hash, COUNT_OF(parts), parts, WIRE_PARTS});
}

static nvtxPayloadData_t numbers(int type, size_t count, const void *data)
{
    return (nvtxPayloadData_t){type_of(type).schema, MIN(count, UINT32_MAX) * type_of(type).size, data};
}

static nvtxPayloadData_t characters(const char *text, size_t length)
{
    size_t size = 0;
    if (text)
        size = length ? strnlen(text, length) : strlen(text);
    return (nvtxPayloadData_t){NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, size, text};
}

static void add_numbers(const struct itt_domain *domain, struct itt_id id, const struct itt_string *key,
                        int type, size_t count, const void *data)
{
    describe(domain, &id, itt_text(key), numbers(type, count, data));
}

static void add_text(const struct itt_domain *domain, struct itt_id id, const struct itt_string *key,
                     const char *text, size_t length)
{
    describe(domain, &id, itt_text(key), characters(text, length));
}

static const struct itt_id *id_of_scope(int scope)
{
    enum { SCOPE_OF_TASK = 4 };
    static const struct itt_id innermost;
    return scope == SCOPE_OF_TASK ? &innermost : NULL;
}

static void add_numbers_to_scope(const struct itt_domain *domain, int scope, const struct itt_string *key,
                                 int type, size_t count, const void *data)
{
    describe(domain, id_of_scope(scope), itt_text(key), numbers(type, count, data));
}

static void add_text_to_scope(const struct itt_domain *domain, int scope, const struct itt_string *key,
                              const char *text, size_t length)
{
    describe(domain, id_of_scope(scope), itt_text(key), characters(text, length));
}

static void add_formatted_list(const struct itt_domain *domain, const struct itt_id *id,
                               const struct itt_string *format, va_list arguments)
{
    if (!itt_text(format) || itt_handles_hash_of(domain) & WIRE_EXCLUDED)
        return;
    int target_errno = errno;
    char text[WIRE_LONGEST_TEXT / 2] = "";
    if (vsnprintf(text, sizeof text, format->text, arguments) >= (int)sizeof text)
        channel_count_warning(WIRE_PAYLOAD_CUT);
    errno = target_errno;
    describe(domain, id, NULL, characters(text, 0));
}

static void add_formatted(const struct itt_domain *domain, const struct itt_string *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted_list(domain, &(struct itt_id){0}, format, arguments);
    va_end(arguments);
}

static void add_formatted_by_id(const struct itt_domain *domain, struct itt_id id,
                                const struct itt_string *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_formatted_list(domain, &id, format, arguments);
    va_end(arguments);
}

const struct itt_function itt_value_functions[] = {
    {"counter_create", create_counter},
    {"counter_create_typed", itt_handles_counter},
    {"counter_create_v3", create_in_domain},
    {"counter_set_value", set_counter},
    {"counter_set_value_v3", set_counter},
    {"counter_inc", increment},
    {"counter_dec", decrement},
    {"counter_inc_delta", add_to_counter},
    {"counter_dec_delta", take_from_counter},
    {"counter_inc_v3", increment_by_name},
    {"counter_dec_v3", decrement_by_name},
    {"counter_inc_delta_v3", add_by_name},
    {"counter_dec_delta_v3", take_by_name},
    {"metadata_add", add_numbers},
    {"metadata_str_add", add_text},
    {"metadata_add_with_scope", add_numbers_to_scope},
    {"metadata_str_add_with_scope", add_text_to_scope},
    {"formatted_metadata_add", add_formatted},
    {"formatted_metadata_add_overlapped", add_formatted_by_id},
    {0},
};
