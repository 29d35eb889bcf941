#include "record/ranges/counters.h"

#include <math.h>

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/clock.h"
#include "common/base/hash.h"
#include "common/wire/nvtx_types.h"
#include "record/ranges/payload.h"

#define VALUE_TYPES (NVTX_COUNTER_FLAG_VALUETYPE_ABSOLUTE | NVTX_COUNTER_FLAG_VALUETYPE_DELTA)

static int64_t to_our_clock(struct range_log *log, uint64_t clock, int64_t their_time, int64_t otherwise_ns)
{
    switch (clock) {
    case NVTX_TIMESTAMP_TYPE_NONE:
    case NVTX_TIMESTAMP_TYPE_TOOL_PROVIDED:
    case NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC:
    case NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_MONOTONIC_COARSE:
    case NVTX_TIMESTAMP_TYPE_CPP_STEADY_CLOCK:
        return their_time;
    case NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME:
    case NVTX_TIMESTAMP_TYPE_CPU_CLOCK_GETTIME_REALTIME_COARSE:
    case NVTX_TIMESTAMP_TYPE_CPP_SYSTEM_CLOCK:
        return MAX(their_time, 0) - (clock_read_ns(CLOCK_REALTIME) - clock_now_ns());
    default:
        // This gives a warning.
        log->oddities[ODDITY_UNKNOWN_CLOCK]++;
        return otherwise_ns;
    }
}

static bool is_timestamp(const struct payload_number *number)
{
    return number->entry && number->entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP;
}

// The process and thread that a value comes from.
struct origin {
    const struct definitions *definitions;
    uint64_t domain;
    pid_t pid, tid;
};

// The caller frees the name. Of NVTX's predefined scopes only the process and the thread are known; the
// others give "".
static char *name_scope(const struct origin *origin, uint64_t scope)
{
    if (scope == NVTX_SCOPE_CURRENT_SW_PROCESS)
        return alloc_printf("process %d", origin->pid);
    if (scope == NVTX_SCOPE_CURRENT_SW_THREAD || scope == NVTX_SCOPE_CURRENT_SW_INNERMOST)
        return alloc_printf("thread %d", origin->tid);
    const char *path = definitions_find(origin->definitions, DEFINED_SCOPE, origin->domain, scope).bytes;
    return alloc_printf("%s", path ? path : "");
}

// What turns a value into the counter's unit. A normalised integer is a fraction of its type's largest value.
static double scale_of(const struct wire_semantics *semantics, const struct payload_number *number)
{
    double scale = (double)MAX(semantics->scale_numerator, 1) / (double)MAX(semantics->scale_denominator, 1);
    if (!(semantics->flags & NVTX_COUNTER_FLAG_NORMALIZE) || number->type == PAYLOAD_DOUBLE)
        return scale;
    int value_bits = 8 * (int)number->size - (number->type == PAYLOAD_SIGNED);
    return scale / (ldexp(1, value_bits) - 1);
}

static void put_value(struct counters *counters, struct range_log *log, const struct origin *origin,
                      const struct wire_counter *counter, const struct payload_number *number,
                      enum wire_counting counting, struct range_event event)
{
    const struct wire_entry *member = number->entry;
    const struct wire_semantics *semantics =
        member && member->semantics.is_given ? &member->semantics : &counter->semantics;
    const char *unit = semantics->unit;
    SCOPED(drop_memory)
    char *scope = name_scope(origin, member && member->scope ? member->scope : counter->scope);
    SCOPED(drop_memory)
    char *name =
        alloc_printf("%s%s%s", counter->name, *number->name && *counter->name ? "." : "", number->name);
    uint64_t hash = hash_bytes(hash_bytes(~counter->domain, name, strlen(name)), unit, strlen(unit));
    hash = hash_bytes(hash, scope, strlen(scope));
    struct label_description description = {.domain = counter->domain,
                                            .name = name,
                                            .category_name = *scope ? scope : NULL,
                                            .unit = unit,
                                            .color = -1};
    event.label = label_table_add(&log->labels, hash, &description).id;
    double scale = scale_of(semantics, number);
    double value = payload_number_value(number->type, number->bits) * scale;
    event.payload_type = scale == 1 ? number->type : PAYLOAD_DOUBLE;
    event.payload = scale == 1 ? number->bits : (int64_t)double_to_bits(value);
    if ((semantics->flags & VALUE_TYPES) == NVTX_COUNTER_FLAG_VALUETYPE_DELTA)
        counting = WIRE_ADDS;
    if (counting != WIRE_AS_DEFINED) {
        if (!idmap_get(&counters->by_label, hash))
            idmap_put(&counters->by_label, hash, (uint32_t)counters->sums.count + 1);
        struct counter_sum *sum = vec_slot(&counters->sums, idmap_get(&counters->by_label, hash) - 1);
        sum->value = (counting == WIRE_ADDS ? sum->value : 0) + value;
        // Threads may get into the ring in another order than they read the clock.
        event.time_ns = MAX(event.time_ns, sum->time_ns + 1);
        sum->time_ns = event.time_ns;
        if (counting == WIRE_ADDS) {
            event.payload_type = PAYLOAD_DOUBLE;
            event.payload = (int64_t)double_to_bits(sum->value);
        }
    }
    gate_put_count(log->gate, &event);
}

void counters_add(struct counters *counters, struct range_log *log, const struct definitions *definitions,
                  pid_t pid, thread_id thread, const struct wire_count *count, const unsigned char *values,
                  size_t size)
{
    static const unsigned char zeros[WIRE_MOST_ENTRIES * sizeof(uint64_t)];
    const struct wire_counter *counter =
        definitions_find(definitions, DEFINED_COUNTER, count->domain, count->id).bytes;
    static const struct wire_counter unknown = {.name = MARKER_UNKNOWN};
    counter = counter ? counter : &unknown;
    const struct origin origin = {definitions, count->domain, pid, count->tid};
    if (count->is_zero) {
        values = zeros;
        size = sizeof zeros;
    }
    for (size_t done = 0, taken = 1; done < size && taken; done += count->is_zero ? size : taken) {
        SCOPED(payload_decoder_fini)
        struct payload_decoder decoder = {
            .definitions = definitions, .labels = &log->labels, .domain = count->domain};
        taken = payload_decode(&decoder, count->schema ? count->schema : counter->schema, values + done,
                               size - done);
        int64_t time_ns = count->has_their_time
                              ? to_our_clock(log, counter->clock, count->their_time, count->time_ns)
                              : count->time_ns;
        vec_each (number, &decoder.numbers)
            if (is_timestamp(number) && !count->is_zero)
                time_ns = to_our_clock(log, counter->clock, number->bits, count->time_ns);
        // No value is from before the recording, or from the future.
        time_ns = MAX(MIN(time_ns, MIN(count->time_ns, log->clock->anchor.time_ns + 60 * SECOND)),
                      log->clock->start_ns);
        vec_each (number, &decoder.numbers)
            if (!is_timestamp(number))
                put_value(counters, log, &origin, counter, number, count->counting,
                          (struct range_event){.time_ns = time_ns - log->clock->start_ns, .thread = thread});
    }
}

void counters_fini(struct counters *counters)
{
    idmap_fini(&counters->by_label);
    vec_fini(&counters->sums);
}
